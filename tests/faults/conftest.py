def pytest_terminal_summary(terminalreporter):
    times = [
        (report.nodeid.partition("::")[2], name, seconds)
        for report in terminalreporter.getreports("passed")
        for name, seconds in report.user_properties
    ]
    if times:
        terminalreporter.section("seconds to recover")
    for test, name, seconds in times:
        terminalreporter.line(f"{seconds:5.1f}  {test}: {name}")

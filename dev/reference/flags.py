"""The page of settings, from the commands' own flags."""

from collections.abc import Iterable
from typing import Any

from typer.main import get_command

from circulo_cli.main import app
from circulo_cli.variables import leaf_commands
from dev.reference.tables import table


def settings() -> list[str]:
    leaves = leaf_commands(get_command(app))
    commands = {
        name: [flag for flag in command.params if flag.param_type_name == "option"]
        for name, command in leaves.items()
    }
    shared = {flag.name for flag in commands["status"]}
    clients = [name for name, flags in commands.items() if shared <= {f.name for f in flags}]
    parts = [
        "# Settings",
        "Each flag is also a variable: `--data-dir` is `CIRCULO_DATA_DIR`. A variable that is "
        "nearly one of these stops the command, and any other `CIRCULO_*` draws a warning.",
        "## Client commands",
        ", ".join(f"`{name}`" for name in clients) + " all take these.",
        _flags(commands["status"]),
    ]
    for name, flags in commands.items():
        own = [flag for flag in flags if not (name in clients and flag.name in shared)]
        if own:
            parts += [f"## circulo {name}", leaves[name].help, _flags(own)]
    return parts


def _flags(flags: Iterable[Any]) -> str:
    rows = ((f"`{flag.opts[0]}`", _default(flag.default), flag.help or "") for flag in flags)
    return table(("Flag", "Default", ""), rows)


def _default(value: object) -> str:
    return f"`{value}`" if value else ""

"""Makes a function a command: its settings become flags, and each flag a `CIRCULO_*` variable."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from circulo_cli.importing.options import DateOrder
from circulo_core.errors import UsageError

PREFIX = "CIRCULO"
Command = Callable[..., None]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
DateOrderFlag = Annotated[
    DateOrder | None,
    Option(case_sensitive=False, help="Date order. Unset, a date like 01/02/2024 is refused."),
]
Timezone = Annotated[str, Option(help="Time zone of times that name none, such as Europe/Paris.")]
Encoding = Annotated[str, Option(help="The file's text encoding, such as cp1252.")]


def command(app: Typer, *examples: str) -> Callable[[Command], Command]:
    """Each example is what follows `circulo`, and begins with the command's group and name."""

    def register(function: Command) -> Command:
        has_settings = "settings" in inspect.signature(function).parameters
        return app.command(
            examples[0].split()[bool(app.info.name)],
            context_settings={"auto_envvar_prefix": PREFIX},
            epilog=as_examples(*examples),
        )(_with_settings(function) if has_settings else function)

    return register


def as_examples(*examples: str) -> str:
    # The backspace keeps the lines from being wrapped into a paragraph.
    return "\n".join(["\b", "Examples:", *(f"  circulo {example}" for example in examples)])


def _with_settings(command: Command) -> Command:
    """Offers a flag for each field of the command's `settings` parameter."""
    parameters = dict(inspect.signature(command).parameters)
    settings_type = parameters.pop("settings").annotation

    def offer(name: str, annotation: Any, default: Any) -> None:
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters[name] = inspect.Parameter(name, kind, default=default, annotation=annotation)

    for setting in fields(settings_type):
        offer(setting.name, Annotated[setting.type, Option(**setting.metadata)], setting.default)
        if not setting.repr:
            flag = "--" + setting.name.replace("_", "-")
            from_file = Option(help=f"File that holds the value of {flag}.", metavar="PATH")
            offer(f"{setting.name}_file", Annotated[str, from_file], "")

    @wraps(command)
    def run(**flags: Any) -> None:
        values = {setting.name: flags.pop(setting.name) for setting in fields(settings_type)}
        for name in (setting.name for setting in fields(settings_type) if not setting.repr):
            if path := flags.pop(f"{name}_file"):
                values[name] = _read_secret("--" + name.replace("_", "-"), values[name], path)
        command(settings_type(**values), **flags)

    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    return run


def _read_secret(flag: str, given: str, path: str) -> str:
    if given:
        raise UsageError(f"give {flag} or {flag}-file, not both")
    try:
        secret = Path(path).read_text("utf-8").strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it isn't UTF-8 text"
        # Someone may have put the secret itself in place of its path.
        where = f" {path}" if path.startswith(("/run/", "/etc/")) else ""
        raise UsageError(f"can't read {flag}-file{where}: {cause}") from None
    if not secret:
        raise UsageError(f"{flag}-file {path} is empty")
    return secret

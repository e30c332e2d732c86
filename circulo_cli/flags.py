"""Turns the fields of a settings class into a command's flags."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any

from typer import Option


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Offers a flag for each field of the command's `settings` parameter."""
    parameters = dict(inspect.signature(command).parameters)
    settings_type = parameters.pop("settings").annotation
    for setting in fields(settings_type):
        parameters[setting.name] = inspect.Parameter(
            setting.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=setting.default,
            annotation=Annotated[setting.type, Option(**setting.metadata)],
        )

    @wraps(command)
    def run(**flags: Any) -> None:
        values = {setting.name: flags.pop(setting.name) for setting in fields(settings_type)}
        command(settings_type(**values), **flags)

    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    return run

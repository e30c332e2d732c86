"""Catches a mistyped `CIRCULO_*` variable, which would silently leave a default in force."""

import os
from difflib import get_close_matches
from typing import Any

from circulo_cli.flags import PREFIX
from circulo_cli.terminal import warn
from circulo_core.errors import UsageError


def leaf_commands(group: Any) -> dict[str, Any]:
    """Every command that can run, by the words that follow `circulo`."""
    return {
        f"{name} {inner}".strip(): leaf
        for name, command in group.commands.items()
        for inner, leaf in getattr(command, "commands", {"": command}).items()
    }


def check_variables(group: Any) -> None:
    """The variables of every command are accepted, because commands may share one environment."""
    parameters = (each for command in leaf_commands(group).values() for each in command.params)
    known = {each.name.upper() for each in parameters if each.param_type_name == "option"}
    for variable, value in os.environ.items():
        prefix, _, name = variable.partition("_")
        if prefix.upper() != PREFIX or (prefix == PREFIX and name in known):
            continue
        # The test suite sets such variables, and so does Kubernetes for each Service.
        if name.startswith("TEST_") or "SERVICE_" in name or "_TCP" in name or "tcp://" in value:
            continue
        if close := get_close_matches(name.upper(), known, 1, cutoff=0.8):
            raise UsageError(
                f"{variable} is no setting; rename it to {PREFIX}_{close[0]}, or unset it"
            )
        warn(f"circulo: {variable} is no setting, and is ignored; a command's --help lists its own")

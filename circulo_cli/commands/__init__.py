"""The work of each command. Their flags are in `main.py` and `operator_commands.py`."""

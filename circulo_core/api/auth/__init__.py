"""Who is calling (`tokens.py`, `keys.py`), what they may call (`rules.py`) and how often."""

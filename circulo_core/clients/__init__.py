"""How one service calls another: channels, and loaders that batch many requests' calls."""

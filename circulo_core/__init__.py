"""Code that two or more services share, in folders by job. `CONTRIBUTING.md` has the map."""

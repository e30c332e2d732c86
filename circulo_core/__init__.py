"""What two or more services need, in folders by job. `CONTRIBUTING.md` has the map."""

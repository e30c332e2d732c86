"""The services' event logs, their consumers, and what wakes streams and jobs."""

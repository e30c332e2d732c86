"""The public event stream, which is read straight from the three services' logs."""

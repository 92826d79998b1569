"""`serve`: the HTTP API and the console."""

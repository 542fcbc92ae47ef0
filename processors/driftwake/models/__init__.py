"""The state that is learned under each key, and its stored form."""

"""Model serialization, with readers for every released format."""

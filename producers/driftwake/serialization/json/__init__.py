"""JSON: a scanner kernel for messages with known fields, a msgspec fallback for the others, and a writer.

The scanner is only an optimization: the fallback gives the same result for every message. It exists because
every library that is as fast either holds the GIL or cannot report which message is invalid.
"""

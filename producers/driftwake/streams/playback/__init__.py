"""The keys, rate and label delay with which a source is published."""

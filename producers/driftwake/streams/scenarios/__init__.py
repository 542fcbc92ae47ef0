"""Scenarios: TOML files that define one or more feeds. Those in this directory can be opened by name."""

from pathlib import Path

BUILTIN_SCENARIOS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

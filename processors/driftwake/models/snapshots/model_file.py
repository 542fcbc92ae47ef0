"""Reads and writes a model's snapshot as a file."""

from pathlib import Path

from driftwake.core.output_files import write_atomically
from driftwake.models.model import Model
from driftwake.models.snapshots import snapshot


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path`. An existing file is replaced atomically."""
    write_atomically(path, snapshot.dump_snapshot(model))


def load_model(path: Path) -> Model:
    try:
        return snapshot.load_snapshot(path.read_bytes())
    except snapshot.SnapshotError as error:
        raise snapshot.SnapshotError(f"{path}: {error}") from None

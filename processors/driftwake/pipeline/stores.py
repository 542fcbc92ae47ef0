"""The `StateStore` interface, through which a pipeline's state is checkpointed and restored."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from driftwake.models.model import Model
from driftwake.models.snapshots import snapshot

MODEL_PREFIX = "model/"


class StateStore(Protocol):
    """State that is checkpointed as named entries. Its owner adds and removes a key prefix."""

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        """Called once, before any batch, with the last checkpoint's entries (none for a new group)."""

    def drain_changes(self) -> Mapping[str, bytes | None]:
        """Return the entries that changed since the last call. None deletes an entry."""


def select_entries(entries: Mapping[str, bytes], prefix: str) -> dict[str, bytes]:
    return {name.removeprefix(prefix): data for name, data in entries.items() if name.startswith(prefix)}


def restore_stores(stores: Mapping[str, StateStore], entries: Mapping[str, bytes]) -> None:
    for prefix, store in stores.items():
        store.restore_entries(select_entries(entries, prefix))


def drain_stores(stores: Mapping[str, StateStore]) -> dict[str, bytes | None]:
    return {
        prefix + name: data
        for prefix, store in stores.items()
        for name, data in store.drain_changes().items()
    }


def load_snapshots(entries: Mapping[str, bytes]) -> Iterator[tuple[str, Model]]:
    for key, data in entries.items():
        try:
            yield key, snapshot.load_snapshot(data)
        except snapshot.SnapshotError as error:
            raise snapshot.SnapshotError(f"model {key!r}: {error}") from None

"""Named implementations of one interface, such as learners, detectors or generators."""

from driftwake.core.parameters import get_choice


class Registry[T](dict[str, T]):
    """Options, messages and snapshots refer to an implementation by registered name, never by import path."""

    def __init__(self, kind: str, entries: dict[str, T]) -> None:
        super().__init__(entries)
        self.kind = kind

    def get_entry(self, name: str) -> T:
        """Raise InputError, listing the registered names, if `name` is not registered."""
        return get_choice(name, self, self.kind)

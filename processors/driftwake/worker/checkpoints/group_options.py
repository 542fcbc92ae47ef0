"""The options that define a group's target and record ids, stored so that no worker can change them.

An option is stored once the state depends on it, so a typo can be corrected until something is learned.
An option that was not set is not stored, so it can be added later.
"""

from collections.abc import Mapping, Sequence

import msgspec

from driftwake.pipeline import Pipeline
from driftwake.pipeline.stores import MODEL_PREFIX
from driftwake.records.layout import NO_LABEL, Role
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.config import WorkerConfig
from driftwake.worker.errors import CheckpointError, UnreadableCheckpointError

OPTION_NAMES = (
    "label-field",
    "id-field",
    "prediction-field",
    "labels-topic",
    "label-id-field",
    "unlabelled-as",
)
OPTIONS_KEY = "options"


class StoredOptions(msgspec.Struct, frozen=True):
    """The field names are stored."""

    values: dict[str, str] = {}  # by command-line name
    # A model that was saved with every learner of the group. An idle model lacks those added since.
    reference_model: str | None = None


def load_options(entries: Mapping[str, bytes], key: str = OPTIONS_KEY) -> StoredOptions:
    try:
        return msgspec.json.decode(entries.get(key, b"{}"), type=StoredOptions)
    except ValueError as error:
        raise UnreadableCheckpointError(f"its entry {OPTIONS_KEY!r} is malformed: {error}") from None


def dump_options(options: StoredOptions, key: str = OPTIONS_KEY) -> dict[str, bytes]:
    return {key: msgspec.json.encode(options)}


def select_reference_entries(entries: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the entries needed to check a worker's options against a checkpoint, without a full restore.

    A checkpoint of format 1 names no reference model, so all of its models are selected.
    """
    key = load_options(entries).reference_model
    return {
        name: entry
        for name, entry in entries.items()
        if "/" not in name or (name.startswith(MODEL_PREFIX) if key is None else name == MODEL_PREFIX + key)
    }


class OptionStore:
    """The `StateStore` of StoredOptions. Restoring it raises CheckpointError if `config` conflicts."""

    def __init__(self, config: WorkerConfig, pipeline: Pipeline) -> None:
        self._group, self._values, self._pipeline = config.group, _get_option_values(config), pipeline
        self._stored = StoredOptions()
        self._reference_model: str | None = None

    @property
    def has_target(self) -> bool:
        """Whether any model of the checkpoint has learned a label, including those that were not loaded."""
        return "label-field" in self._stored.values or self._has_classes()

    def select_reference_model(self, processed_keys: Sequence[str]) -> None:
        """Select the first model that is processed: the next checkpoint saves it with every learner."""
        if self._reference_model is None:
            self._reference_model = next(iter(processed_keys), None)

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        self._stored = load_options(entries, key="")
        if conflicts := {
            name: (stored, self._values.get(name))
            for name, stored in self._stored.values.items()
            if stored != self._values.get(name)
        }:
            raise checkpoint_errors.build_option_error(self._group, conflicts)

    def drain_changes(self) -> dict[str, bytes]:
        has_classes, join = self._has_classes(), self._pipeline.get_status().join
        has_pending_ids = bool(join and join.pending + join.early)
        values = self._stored.values | {
            name: value
            for name, value in self._values.items()
            if has_classes or (has_pending_ids and name == "id-field")
        }
        key = self._stored.reference_model if self._reference_model is None else self._reference_model
        previous, self._stored = self._stored, StoredOptions(values, key)
        return dump_options(self._stored, key="") if self._stored != previous else {}

    def _has_classes(self) -> bool:
        return any(model.classes for model in self._pipeline.evaluator.models.values())


class ModelScopeStore:
    """The `StateStore` of `--model-per`, which is fixed once a label is learned. No entry means `key`."""

    def __init__(self, config: WorkerConfig, options: OptionStore) -> None:
        self._group, self._options, field = config.group, options, config.layout.model_field
        self._scope = self._saved_scope = f"field {field}" if field else config.layout.model_scope

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        self._saved_scope = entries.get("", b"key").decode()
        if self._saved_scope != self._scope and self._options.has_target:
            raise CheckpointError(
                f"group {self._group} has one model per {self._saved_scope}, and this worker has one per "
                f"{self._scope}. Give the same --model-per, or another --group"
            )

    def drain_changes(self) -> dict[str, bytes]:
        previous, self._saved_scope = self._saved_scope, self._scope
        return {"": self._scope.encode()} if previous != self._scope else {}


def _get_option_values(config: WorkerConfig) -> dict[str, str]:
    """Include defaults, so that specifying a default field explicitly is not a conflict."""
    fields = config.layout.role_fields
    values = (
        None if fields[Role.LABEL] == NO_LABEL else fields[Role.LABEL],
        fields.get(Role.ID),
        fields.get(Role.PREDICTION),
        config.labels_topic,
        config.labels_layout.id if config.labels_topic else None,
        config.pipeline.join.default_label,
    )
    return {name: value for name, value in zip(OPTION_NAMES, values, strict=True) if value is not None}

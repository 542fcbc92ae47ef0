"""Derives a worker's source topic, output topics and processors from its configuration."""

from collections.abc import Mapping
from dataclasses import replace

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker import topic_names
from driftwake.worker.checkpoints.group_options import select_reference_entries
from driftwake.worker.config import WorkerConfig
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.processor import Topology
from driftwake.worker.repartition.event_time_merger import compile_repartition_kernels
from driftwake.worker.tasks import trial_messages
from driftwake.worker.tasks.learning_processor import LearningProcessor
from driftwake.worker.tasks.repartitioner import REPARTITION_CONFIG, Repartitioner
from driftwake.worker.tasks.trial_processor import TrialProcessor


def build_topology(
    config: WorkerConfig, connection: Connection, topics: TopicAdmin, listener: ProcessorListener
) -> Topology:
    if trial_messages.is_trials_topic(config.topic):
        topic, results_topic = trial_messages.ensure_topics(topics, config.topic)
        outputs = {results_topic.name: 1}
        return Topology(topic, lambda index: TrialProcessor(topic.name, index, listener), outputs)
    topic, group = topics.require_topic(config.topic), config.group
    outputs = {topic_names.get_dead_letter_topic(group): 1, topic_names.get_events_topic(group): 1}
    if config.labels_topic:
        topics.ensure_topic(config.labels_topic)  # it may not exist before the first label
    prediction_partition_count = topic.partition_count
    if name := config.predictions_topic:
        outputs[name] = prediction_partition_count = (topics.find_topic(name) or topic).partition_count
    # One task must process all records of a model, and each record together with its label.
    spans_partitions = topic.partition_count > 1 and (
        config.pipeline.expects_late_labels or config.layout.model_scope in ("topic", "field")
    )
    config = replace(config, is_repartitioned=spans_partitions or bool(config.labels_topic))

    def create_processor(_: int) -> LearningProcessor:
        return LearningProcessor(config, listener, prediction_partition_count)

    def check_entries(entries: Mapping[str, bytes]) -> None:
        LearningProcessor(config, ProcessorListener()).restore_entries(select_reference_entries(entries))

    if not config.is_repartitioned:
        return Topology(topic, create_processor, outputs, config.start_time, check_entries, config.skip_lost)
    topic = topics.ensure_topic(topic_names.get_repartition_topic(group), 1, REPARTITION_CONFIG)
    if topic.partition_count != 1:
        raise ClusterError(f"topic {topic.name} must have one partition, not {topic.partition_count}")
    compile_repartition_kernels()
    return Topology(
        topic,
        create_processor,
        outputs | {topic.name: 1},
        check_entries=check_entries,
        skip_lost=config.skip_lost,
        run_repartitioner=lambda task_manager: Repartitioner(
            config, connection, topics, task_manager
        ).run_forever(),
    )

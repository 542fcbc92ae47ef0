"""A LearningProcessor that receives messages without a broker."""

from dataclasses import fields, replace

import numpy as np

from driftwake.learners import parse_learners
from driftwake.models.summary import summarise_model
from driftwake.pipeline import PipelineConfig
from driftwake.worker.config import WorkerConfig
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.repartition.source_batch import SourcePartition
from driftwake.worker.tasks.learning_processor import LearningProcessor
from tests.support.batches import make_messages


def make_config(learners=("nb",), topic="t", **options):
    """`options` are fields of PipelineConfig or of WorkerConfig."""
    names = options.keys() & {field.name for field in fields(PipelineConfig)}
    pipeline_options = {name: options.pop(name) for name in names}
    pipeline_config = PipelineConfig(parse_learners(learners), **pipeline_options)
    return WorkerConfig(topic, "g", pipeline_config, kafka="", **options)


def make_processor(learners=("nb",), entries=None, **options):
    processor = LearningProcessor(make_config(learners, **options), ProcessorListener())
    processor.restore_entries(entries or {})
    return processor


def make_source_messages(topic, partition, times):
    """Return a source partition, and one labelled record of it for each timestamp in `times`."""
    messages = make_messages([{"features": {"x": 1}, "label": 1}] * len(times))
    columns = {"times": np.array(times), "offsets": np.arange(len(times))}
    return SourcePartition(topic, "id", partition), replace(
        messages, topic=topic, partition=partition, **columns
    )


def process_messages(processor, messages):
    return processor.process_decoded(processor.decode_messages(replace(messages, topic="t")))


def process_records(processor, records, keys=None):
    return process_messages(processor, make_messages(records, keys))


def get_summaries(processor):
    """Return the first learner's summary for each model key."""
    return {key: summarise_model(key, model)[0] for key, model in processor.evaluator.models.items()}

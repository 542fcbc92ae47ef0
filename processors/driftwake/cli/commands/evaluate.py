from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from driftwake.cli.options import late_labels
from driftwake.cli.options.alerts import Alerts
from driftwake.cli.options.layout import RecordLayout
from driftwake.cli.options.learners import AsJson, Learners
from driftwake.cli.options.source import Count, LabelDelayRecords, MissingLabels, Seed, SourceText
from driftwake.core.errors import InputError
from driftwake.core.output_files import check_output_paths, write_atomically
from driftwake.records.layout import Layout
lazy from driftwake.cli.events import print_events
lazy from driftwake.cli.progress import show_record_progress
lazy from driftwake.cli.summaries import print_summaries
lazy from driftwake.evaluation import Evaluation
lazy from driftwake.learners import parse_learners
lazy from driftwake.learners.python_learner import PythonLearner
lazy from driftwake.models.snapshots.model_file import save_model
lazy from driftwake.pipeline import PipelineConfig
lazy from driftwake.pipeline.config import build_join_config, get_default_learners
lazy from driftwake.scoring.alerts.config import AlertConfig
lazy from driftwake.streams import GeneratedStream, open_sources
lazy from driftwake.streams.playback.label_delay import LabelDelay
lazy from driftwake.streams.prefetching_reader import PrefetchingReader


def evaluate(
    context: typer.Context,
    *,
    source: SourceText,
    learner_specs: Learners = None,
    count: Count = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trained model here.")] = None,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every drift event here, as JSON Lines.")
    ] = None,
    layout: RecordLayout,
    label_delay: LabelDelayRecords = 0,
    missing_labels: MissingLabels = 0.0,
    label_wait: late_labels.LabelWait = None,
    unlabelled_as: late_labels.UnlabelledAs = None,
    max_pending: late_labels.MaxPending = 1_000_000,
    alerts: Alerts,
) -> None:
    """Predict each record, then train on it, exactly as a worker would but with no broker."""
    input_paths = [source.partition(":feed=")[0], context.find_root().params["config"]]
    check_output_paths({"--save": save, "--events": events}, input_paths)
    streams = open_sources(source, seed=seed, count=count, layout=layout)
    generated = [stream for stream in streams if isinstance(stream, GeneratedStream)]
    if generated and layout != Layout():
        raise InputError(f"the options that name fields are for data files, and {source} is generated")
    # Must precede the first use of a lazy name that imports Numba, so that parsing overlaps with that import.
    readers = [PrefetchingReader(stream) for stream in streams]

    learners = parse_learners(learner_specs or get_default_learners(layout), allow_import_paths=True)
    if save and (len(streams) > 1 or any(isinstance(value, PythonLearner) for value in learners.values())):
        raise InputError("--save takes one stream, and no learner named by import path")
    if (label_wait or unlabelled_as) and generated:
        raise InputError(f"--label-wait and --unlabelled-as are for data files, and {source} is generated")
    create_delay = None
    if label_delay or missing_labels:
        create_delay = partial(LabelDelay, label_delay or None, missing_labels, seed)
    join_config = build_join_config(label_wait, unlabelled_as, max_pending, layout)
    has_label_source = label_wait is not None or label_delay > 0
    evaluation = Evaluation(
        PipelineConfig(learners, layout, AlertConfig(**alerts), join_config, has_label_source)
    )
    with show_record_progress(sum(stream.length or 0 for stream in generated) or None) as on_progress:
        evaluation.process_sources(readers, on_progress, create_delay)
    print_summaries(evaluation.build_summaries(), as_json)
    if not as_json:
        print_events(evaluation.events)
    if events:
        write_atomically(events, msgspec.json.Encoder().encode_lines(evaluation.events))
    if save:
        model, *other_models = evaluation.evaluator.models.values()
        if other_models:
            raise InputError(f"--save takes one model, and {source} trained {len(other_models) + 1:,}")
        save_model(model, save)

"""`evaluate`, the worker and the Python interface give equal results on generated layouts."""

import contextlib
import io
import json
import random
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from driftwake import api
from driftwake.cli.app import build_application
from driftwake.pipeline.join import JoinConfig
from driftwake.records.layout import Layout
from tests.support.processor import get_summaries, make_processor, process_records

LEARNER = "dwm:period=5"
START_SECONDS = 1_790_000_000


class Case(NamedTuple):
    layout: Layout
    messages: list[dict]
    examples: list[tuple[dict, object]]  # features and label of each record
    join_options: dict
    has_late_labels: bool


def set_path(message, path, value):
    *parents, name = path.split(".")
    for parent in parents:
        message = message.setdefault(parent, {})
    message[name] = value


@st.composite
def generate_cases(draw):
    is_native, has_late_labels = draw(st.booleans()), draw(st.booleans())
    label_field, id_field, time_field = "label", "id", "time"
    layout = Layout()
    if not is_native:
        label_field = draw(st.sampled_from(["outcome", "review.result"]))
        id_field, time_field = draw(st.sampled_from([("ref", "at"), ("meta.ref", "meta.at")]))
        layout = Layout(label=label_field, id=id_field, time=time_field)
    classes = draw(st.sampled_from([(0, 1), (False, True), ("UP", "DOWN", "flat")]))
    extra_fields = draw(st.sampled_from([{}, {"source": "features"}]))
    join_options = {}
    if has_late_labels and draw(st.booleans()):
        join_options = {"label_wait": "20s", "max_pending": draw(st.sampled_from([8, 1_000]))}
        if draw(st.booleans()):
            join_options["unlabelled_as"] = classes[0]
    generator, timed_messages, examples = random.Random(draw(st.integers(0, 999))), [], []
    for index in range(draw(st.integers(60, 120))):
        label = classes[index] if index < len(classes) else generator.choice(classes)
        features = {"amount": generator.gauss(classes.index(label), 0.5), "color": generator.choice("rgb")}
        features |= {"count": generator.randrange(3)} if generator.random() < 0.7 else {}
        examples.append((features, label))
        record, label_message = {"features": features} if is_native else dict(features), {}
        delay = generator.choice([0.5, 3.5, 30.5, *[-2.5, None] * (index > 5)])
        for message in (record, label_message):
            set_path(message, id_field, index)
        set_path(label_message if has_late_labels else record, label_field, label)
        timed_messages.append((index, record))
        if has_late_labels and delay:
            timed_messages.append((index + delay, label_message | extra_fields))
    for seconds, message in timed_messages:
        set_path(message, time_field, START_SECONDS + seconds)
    messages = [message for _, message in sorted(timed_messages, key=lambda pair: pair[0])]
    return Case(layout, messages, examples, join_options, has_late_labels)


def select_results(summary):
    names = "records correct unlabelled classes previous_label_accuracy majority_accuracy drifts digest"
    return {name: summary[name] for name in names.split()}


def run_evaluate_command(path, case):
    layout = case.layout
    options = {
        "label_field": layout.label,
        "id_field": layout.id,
        "time_field": layout.time,
    } | case.join_options
    arguments = [
        f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None
    ]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        command = ["evaluate", str(path), "--json", f"--learner={LEARNER}", *arguments]
        build_application()(command, standalone_mode=False)
    return json.loads(output.getvalue())[0]


def run_worker_with_restarts(case, boundaries):
    options = {"layout": case.layout}
    if case.join_options:
        default_label = case.join_options.get("unlabelled_as")
        default_label = None if default_label is None else json.dumps(default_label).strip('"')
        join_config = JoinConfig(20_000, case.join_options["max_pending"], default_label)
        options |= {"has_label_source": True, "join": join_config}
    entries = {}
    for start, end in pairwise([0, *sorted(boundaries), len(case.messages)]):
        processor = make_processor([LEARNER], entries, **options)
        process_records(processor, case.messages[start:end])
        entries = {
            name: data for name, data in (entries | processor.drain_changes()).items() if data is not None
        }
    (summary,) = get_summaries(make_processor([LEARNER], entries, **options)).values()
    return summary


@given(generate_cases(), st.sets(st.integers(1, 59), max_size=4))
def test_command_worker_and_python_give_equal_results(case, boundaries):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "events.jsonl")
        path.write_text("".join(json.dumps(message) + "\n" for message in case.messages))
        expected = select_results(run_evaluate_command(path, case))
        (python_summary,) = api.evaluate(path, LEARNER, layout=case.layout, **case.join_options)
    assert expected["records"] > 0
    assert select_results(python_summary) == expected
    assert select_results(run_worker_with_restarts(case, boundaries)) == expected
    if not case.has_late_labels:
        classifier = api.Classifier(LEARNER)
        for features, label in case.examples:
            classifier.learn_one(features, label)
        assert select_results(classifier.summary()) == expected

"""Builds the peers' commands. Each takes a broker, a topic and a group, and prints `[records, correct]`.

The Quix Streams environment also imports this module, so it must run on QUIX_PYTHON, without driftwake. That
rules out `lazy import`.
"""

import subprocess
import sys
from functools import cache
from os import pathsep
from pathlib import Path

CACHE_DIRECTORY = Path.home() / ".cache" / "driftwake" / "peers"

KAFKA_STREAMS_ARTIFACTS = "org.apache.kafka:kafka-streams:4.4.0+org.slf4j:slf4j-nop:2.0.17"
QUIX_REQUIREMENTS = ("quixstreams==3.28.2", "river==0.28.0")
# Quix Streams 3.28.2 requires confluent-kafka < 2.16, and only 2.16 and later have wheels for Python 3.15.
QUIX_PYTHON = "python3.14"

MOA_LEARNERS = {
    "nb": "bayes.NaiveBayes",
    "wm": "meta.WeightedMajorityAlgorithm -p",  # MOA's default experts, with pruning as in `wm`
    "dwm": "meta.DynamicWeightedMajority",
    "eddm": "drift.DriftDetectionMethodClassifier -l bayes.NaiveBayes -d EDDM",
    "tree": "trees.HoeffdingTree",
}


def build_script_command(module_name, *arguments, python=sys.executable):
    return [python, "-m", f"{__name__}.{module_name}", *arguments]


@cache
def build_quix_command():
    """Install Quix Streams in its own virtual environment, because it needs an older confluent-kafka."""
    environment_directory = CACHE_DIRECTORY / f"quix-{QUIX_PYTHON}"
    python = environment_directory / "bin" / "python"
    if not python.exists():
        subprocess.run([QUIX_PYTHON, "-m", "venv", environment_directory], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *QUIX_REQUIREMENTS], check=True)
    return build_script_command("quix_river", python=python)


def build_kafka_streams_command(header_path, learners):
    # The throughput collector suits a consumer that allocates for each record and is never idle.
    java = ["java", "-XX:+UseParallelGC", "-cp", _compile_kafka_streams_peer(), "StreamsMoa"]
    return [*java, header_path, ";".join(MOA_LEARNERS[learner] for learner in learners)]


def format_arff_header(batch):
    types = dict.fromkeys(batch.numeric, "numeric")
    for name, column in (*batch.nominal.items(), ("label", batch.labels)):
        values = (f"'{value}'" for value in dict.fromkeys(column.tolist()) if value is not None)
        types[name] = "{" + ",".join(values) + "}"
    attributes = (f"@attribute '{name}' {arff_type}" for name, arff_type in types.items())
    return "\n".join(["@relation stream", *attributes, "@data\n"])


@cache
def _compile_kafka_streams_peer():
    """Return the classpath that runs StreamsMoa."""
    from benchmarks import moa
    from driftwake.kafka.local.jars import fetch_jars

    classpath = pathsep.join([moa.fetch_classpath(), *map(str, fetch_jars(KAFKA_STREAMS_ARTIFACTS))])
    source_path, class_directory = Path(__file__).with_name("StreamsMoa.java"), CACHE_DIRECTORY / "classes"
    javac = ["javac", "--release", "25", "-nowarn", "-cp", classpath, "-d", class_directory, source_path]
    subprocess.run(javac, check=True)
    return f"{class_directory}{pathsep}{classpath}"

"""Runs MOA's learners as peers. Needs JDK 25 and Maven; MOA is downloaded to the user's cache directory."""

import subprocess
from collections.abc import Sequence
from os import pathsep
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

ARTIFACTS = (
    "nz.ac.waikato.cms.moa:moa:2024.07.0",
    "nz.ac.waikato.cms.weka:weka-dev:3.9.6",
    "com.github.fracpete:sizeofag:1.1.0",
)
CACHE_DIRECTORY = user_cache_path("driftwake") / "moa"
SOURCE_DIRECTORY = Path(__file__).parent


class MoaResult(msgspec.Struct):
    record_count: int
    accuracy: list[float]  # per delay
    seconds: float  # prediction at every delay and training, excluding file reads
    cpu_seconds: float  # of the learner's thread, excluding GC and JIT compiler threads


def fetch_classpath() -> str:
    jars = []
    for artifact in ARTIFACTS:
        _, name, version = artifact.split(":")
        jars.append(CACHE_DIRECTORY / f"{name}-{version}.jar")
        if not jars[-1].exists():
            command = [
                "mvn",
                "-q",
                "dependency:copy",
                f"-Dartifact={artifact}",
                f"-DoutputDirectory={CACHE_DIRECTORY}",
            ]
            subprocess.run(command, check=True)
    return pathsep.join(map(str, jars))


def run_prequential(learner: str, files: Sequence[Path], delays: Sequence[int] = (0,)) -> list[MoaResult]:
    """Train a new `learner`, given in MOA's command-line syntax, on each ARFF file.

    The files share one JVM, so listing a file twice gives a second run after JIT warm-up.
    """
    java = ["java", "-XX:+UseSerialGC", "-cp", fetch_classpath(), SOURCE_DIRECTORY / "Prequential.java"]
    command = [*java, learner, ",".join(map(str, delays)), *files]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return msgspec.json.Decoder(MoaResult).decode_lines(output)

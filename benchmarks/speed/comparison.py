"""Runs the candidates of a comparison, interleaved, and prints their median rates, ranges and ratios."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from benchmarks.tables import print_header, print_row


class Measurement(NamedTuple):
    rate: float  # records per second
    accuracy: float | None = None
    peak_megabytes: float | None = None


class SpeedRatio(NamedTuple):
    """The median rate of one candidate divided by that of another."""

    numerator: str
    denominator: str
    target: float | None


@dataclass
class Comparison:
    title: str
    candidates: Mapping[str, Callable[[], Measurement]]
    ratios: Sequence[SpeedRatio]

    def run_candidates(self, run_count: int, name_pattern: str = "") -> None:
        results = {name: [] for name in self.candidates if re.search(name_pattern, name)}
        for _ in range(run_count):
            for name, runs in results.items():
                runs.append(self.candidates[name]())
        print(f"\n### {self.title}")
        print_header("Candidate", "Records/s", "Range", "Accuracy", "Peak MB")
        medians = {}
        for name, runs in results.items():
            rates, accuracies, peak_megabytes = zip(*runs, strict=True)
            medians[name] = median(rates)
            accuracy = "" if accuracies[-1] is None else f"{accuracies[-1]:.1%}"
            memory = "" if peak_megabytes[-1] is None else f"{max(peak_megabytes):,.0f}"
            print_row(
                name, f"{medians[name]:,.0f}", f"{min(rates):,.0f} to {max(rates):,.0f}", accuracy, memory
            )
        print()
        for numerator, denominator, target in self.ratios:
            if numerator in medians and denominator in medians:
                ratio = medians[numerator] / medians[denominator]
                status = f" (target {target:g}x: {'met' if ratio >= target else 'MISSED'})" if target else ""
                print(f"- {numerator} / {denominator}: {ratio:.2f}x{status}", flush=True)

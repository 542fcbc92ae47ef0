"""Counts alerts and shifts with real learners: `python -m benchmarks.alerts_learners [FILE]...`.

Without FILE, it runs streams with 100 drifts, then 100 million stationary SEA records twice. EDDM mainly
resets early in a model's life, so the second run starts a new model every 10,000 records.
"""

import sys
from collections import Counter

from benchmarks.tables import print_header, print_row
from driftwake.learners import DEFAULT_LEARNERS, parse_learners
from driftwake.models.summary import summarise_model
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.streams import open_source

BATCH_SIZE = 10_000

# The source, its record count, and whether each batch starts a new model.
RUNS: list[tuple[str, int | None, bool]] = [
    ("stagger:period=5000,noise=0.05", 505_000, False),
    ("hyperplane:period=5000", 505_000, False),
    ("sine1g:start=5000,period=10000,width=2000,noise=0.05", 1_000_000, False),
    ("sea", 1_262_500, False),
    ("stagger:period=100000000,noise=0.05", 10_000_000, True),
    ("sea:thresholds=8", 100_000_000, False),
    ("sea:thresholds=8", 100_000_000, True),
]


def count_events(source: str, record_count: int | None, resets_model: bool) -> Counter[str]:
    evaluator, counts = PrequentialEvaluator(parse_learners(DEFAULT_LEARNERS)), Counter[str]()

    def collect_model_counts() -> None:
        rows = {row["learner"]: row for row in summarise_model("", evaluator.remove_model(""))}
        counts.update({name: rows["eddm"][name] for name in ("records", "true_drifts", "drifts", "shifts")})
        counts.update({name: row["alerts"] for name, row in rows.items()})

    for batch in open_source(source, seed=1, count=record_count).read_batches(BATCH_SIZE):
        if resets_model and evaluator.models:
            collect_model_counts()
        evaluator.process_batch(batch)
    collect_model_counts()
    return counts


def main() -> None:
    columns = "records", "true_drifts", *DEFAULT_LEARNERS, "drifts", "shifts"
    print_header("Source", *columns)
    for source, record_count, resets_model in [(path, None, False) for path in sys.argv[1:]] or RUNS:
        counts = count_events(source, record_count, resets_model)
        cells = (f"{counts[column]:,}" for column in columns)
        print_row(source + ", new model per batch" * resets_model, *cells)


if __name__ == "__main__":
    main()

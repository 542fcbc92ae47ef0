"""Counts false alerts on i.i.d. errors: `python -m benchmarks.alerts_steady [BILLIONS]`.

The monitor reads only each block's counts, so these are sampled directly from their multinomial distribution.
"""

import math
import sys
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import multinomial
from scipy.stats.sampling import DiscreteAliasUrn

from benchmarks.tables import print_header, print_row
from driftwake.kernels import Buffer, Ints, Kernel, RowGroups, State, declare_int, declare_int_array
from driftwake.scoring.alerts.config import DEFAULT_ALERT_CONFIG
from driftwake.scoring.alerts.error_cusum import StreamPosition
from driftwake.scoring.alerts.error_rate_monitor import BLOCK_SIZE, AlertThresholds, ErrorRateMonitor

ERROR_RATES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
CLASS_FRACTIONS = np.array([0.7, 0.3])
BLOCKS_PER_CALL = 125_000


class BlockOutcomes(NamedTuple):
    outcomes: Ints  # [outcome, class, (correct count, error count)]
    thresholds: AlertThresholds


class FalseAlertCounter(State, frozen=True):
    monitor = ErrorRateMonitor()
    alert_count = declare_int()
    record_count = declare_int()
    label_counts = declare_int_array("classes")
    correct_counts = declare_int_array("classes")

    def process_rows(self, io: BlockOutcomes, outcome_indexes: Ints) -> int:
        for outcome in outcome_indexes:
            for label in range(2):
                self.correct_counts[label] += io.outcomes[outcome, label, 0]
                self.label_counts[label] += io.outcomes[outcome, label, 0] + io.outcomes[outcome, label, 1]
            self.record_count += BLOCK_SIZE
            position = StreamPosition(self.record_count, self.correct_counts[0] + self.correct_counts[1], 0)
            self.alert_count += self.monitor.close_block(
                self.label_counts, self.correct_counts, position, False, io.thresholds
            )
        return len(outcome_indexes)


def count_false_alerts(error_rate: float, record_count: float, false_alarm_interval: float) -> int:
    outcomes = np.array(
        [
            (*counts, BLOCK_SIZE - sum(counts))
            for counts in product(range(BLOCK_SIZE + 1), repeat=3)
            if sum(counts) <= BLOCK_SIZE
        ]
    )
    probabilities = multinomial.pmf(
        outcomes, BLOCK_SIZE, np.outer(CLASS_FRACTIONS, [1 - error_rate, error_rate]).ravel()
    )
    sampler = DiscreteAliasUrn(
        probabilities, random_state=np.random.default_rng([int(error_rate * 1000), int(false_alarm_interval)])
    )
    blocks = BlockOutcomes(
        outcomes.reshape(-1, 2, 2),
        AlertThresholds(math.log(false_alarm_interval), DEFAULT_ALERT_CONFIG.smallest_rise),
    )
    kernel, buffer = Kernel(FalseAlertCounter()), Buffer(FalseAlertCounter(), (("classes", 2),))
    for _ in range(math.ceil(record_count / BLOCK_SIZE / BLOCKS_PER_CALL)):
        groups = RowGroups(
            sampler.rvs(BLOCKS_PER_CALL).astype(np.int64), np.array([0]), np.array([BLOCKS_PER_CALL])
        )
        kernel(blocks, np.array([buffer.handle]), groups)
    return int(buffer["alert_count"])


def main() -> None:
    requested_count = 1e9 * float(sys.argv[1] if len(sys.argv) > 1 else 1)
    print_header("Setting", "Records", *(f"{error_rate:.1%}" for error_rate in ERROR_RATES))
    for false_alarm_interval, record_count in (
        (1e3, 4e6),
        (1e5, 4e7),
        (DEFAULT_ALERT_CONFIG.false_alarm_every, requested_count),
    ):
        alert_counts = (
            f"{count_false_alerts(error_rate, record_count, false_alarm_interval):,}"
            for error_rate in ERROR_RATES
        )
        print_row(f"{false_alarm_interval:.0e}", f"{record_count:,.0f}", *alert_counts)


if __name__ == "__main__":
    main()

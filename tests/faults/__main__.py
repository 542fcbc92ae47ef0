import argparse
import time
from collections import Counter

from driftwake.kafka.local.broker import LocalBroker
from tests.faults.group import FAULTS, MAX_WORKERS, FaultInjector
from tests.faults.late import LateLabelFaultInjector

parser = argparse.ArgumentParser(description="Inject faults into a group, then compare it with `evaluate`.")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--late-labels", action="store_true", help="Check that each id is learned once.")
options = parser.parse_args()

fault_counts = Counter()
with (
    LocalBroker() as broker,
    (LateLabelFaultInjector if options.late_labels else FaultInjector)(broker, options.seed) as group,
):
    group.wait_until_checkpointed()
    for index in range(1, options.faults + 1):
        ineffective_fault = {1: "scale_down", MAX_WORKERS: "scale_up"}.get(len(group.workers))
        fault = group.random.choice([name for name in FAULTS if name != ineffective_fault])
        start_time = time.monotonic()
        getattr(group, fault)()
        fault_counts[fault] += 1
        if group.random.random() < 0.7:  # otherwise the next fault occurs during the recovery
            group.wait_until_checkpointed()
        print(
            f"{index} {fault}: {time.monotonic() - start_time:.1f} s, {len(group.workers)} workers",
            flush=True,
        )
    model_count = group.verify_models()
result = "learned each id once" if options.late_labels else "equal `evaluate`"
record_count = group.traffic.sent_counts.total()
print(f"{dict(fault_counts)}\nAll {model_count} models {result}, after {record_count:,} records.")

from tests.faults.group import FaultInjector
from tests.support.kafka import create_local_broker


def test_models_equal_evaluate_after_a_short_fault_schedule():
    schedule = ("abort_records", "scale_up", "kill_worker_in_checkpoint", "kill_broker", "scale_down")
    with create_local_broker() as broker, FaultInjector(broker, seed=1, keys=8) as group:
        for fault in schedule:
            getattr(group, fault)()
            group.wait_until_checkpointed()
        assert group.verify_models() == 8 * 3

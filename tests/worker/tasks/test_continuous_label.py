import json

from tests.support.kafka import send_messages
from tests.support.workers import sum_saved_offsets


def test_continuous_label_stops_the_worker_unless_declared_nominal(kafka, topic, group, start_worker):
    send_messages(
        kafka, topic, [(None, json.dumps({"area": area, "price": area + 0.5})) for area in range(50)]
    )
    options = ["--learner", "nb", "--label-field", "price"]
    assert "the label field 'price' must hold classes" in start_worker(*options).wait_for_failure()
    start_worker(*options, "--nominal", "price").wait_until(lambda: sum_saved_offsets(kafka, group) == 50)

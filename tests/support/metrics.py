"""Reads a worker's /metrics."""

import re
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families


def fetch_page(address, path):
    """Return the HTTP status and body. Unlike urllib, this ignores proxy settings."""
    connection = HTTPConnection(address, timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def get_metrics_address(worker):
    return worker.wait_until(lambda: re.search(r"http://(\S+)/metrics", worker.log))[1]


class Scrape:
    """One response from /metrics. Methods take metric names without the `driftwake_` prefix."""

    def __init__(self, address):
        status, self.text = fetch_page(address, "/metrics")
        assert status == 200, self.text
        self.samples = [
            sample for family in text_string_to_metric_families(self.text) for sample in family.samples
        ]

    def find_samples(self, name, **labels):
        samples = (sample for sample in self.samples if sample.name == f"driftwake_{name}")
        return [sample for sample in samples if labels.items() <= sample.labels.items()]

    def get_value(self, name, **labels):
        (sample,) = self.find_samples(name, **labels)
        return sample.value

    def sum_values(self, name, **labels):
        return sum(sample.value for sample in self.find_samples(name, **labels))

    def get_label_values(self, name, label):
        return {sample.labels[label] for sample in self.find_samples(name)}

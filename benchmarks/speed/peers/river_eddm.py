"""The River model and the progress reports that the Python peers share."""

import json
import os
import threading
import time

from river import drift, naive_bayes

totals = [0, None]  # the record count, and the count of correct predictions if there is a model


def create_eddm_model():
    # With training in the background, River's wrapper misses most of EDDM's drifts.
    return drift.DriftRetrainingClassifier(
        naive_bayes.GaussianNB(), drift.binary.EDDM(), train_in_background=False
    )


def create_record_handler():
    model, totals[1] = create_eddm_model(), 0

    def handle_record(record):
        features = record["features"]
        if "day" in features:  # River's Naive Bayes accepts only numeric features
            features["day"] = float(features["day"])
        totals[0] += 1
        totals[1] += model.predict_one(features) == record["label"]
        model.learn_one(features, record["label"])

    return handle_record


def start_reporting():
    def report_totals():
        while True:
            time.sleep(0.5)
            os.write(1, f"{json.dumps(totals)}\n".encode())  # Faust redirects sys.stdout

    threading.Thread(target=report_totals, daemon=True).start()

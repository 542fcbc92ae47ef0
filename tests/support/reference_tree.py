"""A slow reference implementation of `HoeffdingTree`."""

import math
from collections import Counter

import numpy as np
from scipy.stats import entropy, norm

from tests.support.reference_learners import ReferenceNaiveBayes, find_best_class


class ReferenceLeaf:
    def __init__(self, numeric_filter, counts=()):
        self.bayes = ReferenceNaiveBayes(numeric_filter)
        self.counts, self.bayes_lead = Counter(dict(counts)), 0
        self.split = None

    def predict_row(self, x):
        self.bayes_vote = self.bayes.predict_row(x)
        return (
            self.bayes_vote
            if self.bayes.class_counts and self.bayes_lead >= 0
            else find_best_class(self.counts)
        )

    def learn_row(self, x, label):
        if self.bayes.class_counts:
            self.bayes_lead += (self.bayes_vote == label) - (find_best_class(self.counts) == label)
        self.counts[label] += 1
        self.bayes.learn_row(x, label)

    def list_operands(self, feature):
        if feature[0]:
            return list(dict.fromkeys(self.bayes.observed[feature]))
        groups = [
            values for label in self.bayes.class_counts if (values := self.bayes.observed[feature, label])
        ]
        low = min(np.mean(values) - compute_std(values) for values in groups)
        high = max(np.mean(values) + compute_std(values) for values in groups)
        return np.linspace(low, high, 10)[1:-1] if low < high else []

    def split_counts(self, feature, operand):
        left = {
            label: estimate_left_count(self.bayes.observed[feature, label], operand)
            for label in self.bayes.class_counts
        }
        return left, {label: count - left[label] for label, count in self.bayes.class_counts.items()}

    def compute_gain(self, feature, operand):
        branches = [list(branch.values()) for branch in self.split_counts(feature, operand)]
        total = self.bayes.class_counts.total()
        if min(map(sum, branches)) <= 0.01 * total:
            return 0
        branch_entropy = sum(sum(branch) / total * entropy(branch, base=2) for branch in branches)
        return entropy(list(self.bayes.class_counts.values()), base=2) - branch_entropy


def compute_std(values):
    return np.std(values, ddof=1) if len(set(values)) > 1 else 0


def estimate_left_count(values, operand):
    if isinstance(operand, str):
        return values.count(operand)
    if compute_std(values) == 0:
        return sum(value <= operand for value in values)
    return len(values) * norm.cdf(operand, np.mean(values), compute_std(values))


class ReferenceHoeffdingTree:
    def __init__(self, numeric_filter, grace=200, delta=1e-3, tie=0.1, max_leaves=512):
        self.grace, self.delta, self.tie, self.max_leaves = grace, delta, tie, max_leaves
        self.root, self.leaf_count, self.features = ReferenceLeaf(numeric_filter), 1, {}

    def find_leaf(self, x):
        node = self.root
        while node.split:
            feature, operand = node.split
            left = feature in x and (x[feature] == operand if feature[0] else x[feature] <= operand)
            node = node.children[not left]
        return node

    def predict_row(self, x):
        return self.find_leaf(x).predict_row(x)

    def learn_row(self, x, label):
        self.features |= x
        leaf = self.find_leaf(x)
        leaf.learn_row(x, label)
        record_count, class_count = leaf.bayes.class_counts.total(), len(leaf.bayes.class_counts)
        if record_count % self.grace or class_count < 2 or self.leaf_count == self.max_leaves:
            return
        ranked = [(0, None, None), (0, None, None)]
        for feature in self.features:
            if leaf.bayes.observed[feature] and len(operands := leaf.list_operands(feature)):
                operand = max(operands, key=lambda operand: round(leaf.compute_gain(feature, operand), 9))
                ranked.append((leaf.compute_gain(feature, operand), feature, operand))
        (gain, *split), (second, *_), *_ = sorted(ranked, key=lambda entry: -entry[0])
        bound = math.log2(class_count) * math.sqrt(math.log(1 / self.delta) / (2 * record_count))
        if gain > 1e-9 and (gain - second > bound or bound < self.tie):
            leaf.split = split
            leaf.children = [
                ReferenceLeaf(leaf.bayes.numeric_filter, branch) for branch in leaf.split_counts(*split)
            ]
            self.leaf_count += 1

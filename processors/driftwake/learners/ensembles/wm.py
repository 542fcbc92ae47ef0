"""Weighted Majority over a fixed pool of experts that each use a subset of the features.

Littlestone and Warmuth, "The Weighted Majority Algorithm", Information and Computation 108 (1994).
"""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.detectors import STABLE
from driftwake.kernels import declare_int, declare_int_array, exclude_from_digest
from driftwake.learners.base import EncodedRow, LearnResult
from driftwake.learners.ensembles.subset_bayes import SubsetBayes
from driftwake.learners.ensembles.subsets import MAX_SUBSET_SIZE, SubsetExperts, is_present
from driftwake.learners.ensembles.weighted_vote import WeightedVote

MIN_OCCURRENCES = 30
MAX_REJOIN_AGE = 1024  # in records; later, new experts would put a long-tested one at risk of pruning


class Wm(WeightedVote, frozen=True):
    """One expert per subset of up to `size` features. A pruned expert is not restored.

    A feature's experts are added, with the maximum weight, once it has occurred in most records or in
    MIN_OCCURRENCES of them: experts on rarer features predict the majority class and would outvote the rest.
    If `max_experts` is too small for all subsets, single features come first, then pairs in order of the
    distance between their features, so that every feature is represented equally.
    """

    size: Annotated[int, Meta(ge=1, le=MAX_SUBSET_SIZE, description="Maximum features per expert")] = 2
    max_experts: Annotated[int, Meta(ge=1, le=65536, description="Maximum size of the ensemble")] = 1024
    subsets: SubsetExperts = SubsetBayes()

    stored_names: ClassVar = {"known_count": "known", "known_features": "by_sight"}

    known_count = declare_int(at_most="features")
    known_features = declare_int_array("features", below="feature_ids")  # in the order that they joined
    is_known = declare_int_array("feature_ids")
    occurrences = exclude_from_digest(declare_int_array("feature_ids"))  # counted until the feature is known
    join_records = exclude_from_digest(declare_int_array("feature_ids"))  # `record_count` on joining
    record_count = exclude_from_digest(declare_int())
    is_used = declare_int_array("feature_ids", scratch=True)
    candidates = declare_int_array("features", scratch=True)

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        feature_count = sizes["numeric"] + sizes["nominal"]
        subset_count = sum(math.comb(feature_count, size + 1) for size in range(self.size))
        return {
            "features": feature_count,
            "feature_ids": 1 + 2 * max(sizes["numeric"], sizes["nominal"]),
            "experts": min(self.max_experts, 1 + subset_count),
        }

    def predict_row(self, row: EncodedRow) -> int:
        self.subsets.compute_votes(row, self.expert_count)
        return self.sum_votes(self.subsets.votes)

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        initial_count = self.expert_count
        self.penalise_experts(self.subsets.votes, label)
        self.rescale_weights()
        expert = self.find_prunable_expert(self.expert_count)
        while expert >= 0:
            self.subsets.move_expert(self.remove_weight(expert), expert)
            expert = self.find_prunable_expert(expert)
        self.record_count += 1
        old_count = self.known_count
        if self.known_count < len(self.known_features):
            self.register_features(row)
        retained_count = self.expert_count
        if self.known_count > old_count:
            self.add_experts(row, old_count)
        if self.expert_count == 0:
            # Without features, one expert on the empty subset predicts the majority class.
            self.append_weight()
        self.subsets.train_experts(row, label, self.expert_count)
        if self.subsets.has_reset():
            self.unregister_reset_features()
        return LearnResult(STABLE, self.expert_count - retained_count, initial_count - retained_count)

    def register_features(self, row: EncodedRow) -> None:
        """Append to `known_features` each feature of `row` that has now occurred often enough."""
        for feature in range(1, len(self.is_known)):
            has_capacity = self.known_count < len(self.known_features)
            if not self.is_known[feature] and has_capacity and is_present(row, feature):
                self.occurrences[feature] += 1
                if self.occurrences[feature] >= min(MIN_OCCURRENCES, self.record_count // 2 + 1):
                    self.is_known[feature], self.join_records[feature] = 1, self.record_count
                    self.known_features[self.known_count] = feature
                    self.known_count += 1
                    self.remove_experts(feature)  # it has experts only after a reset

    def remove_experts(self, feature: int) -> None:
        for expert in range(self.expert_count - 1, -1, -1):
            if self.subsets.uses_feature(expert, feature):
                self.subsets.move_expert(self.remove_weight(expert), expert)

    def unregister_reset_features(self) -> None:
        """Let each reset feature join again, because its outlier may have had good experts pruned."""
        old_count, self.known_count = self.known_count, 0
        for feature in self.known_features[:old_count]:
            age = self.record_count - self.join_records[feature]
            if self.subsets.is_reset(feature) and age <= MAX_REJOIN_AGE:
                self.is_known[feature], self.occurrences[feature] = 0, MIN_OCCURRENCES
            else:
                self.known_features[self.known_count] = feature
                self.known_count += 1
        self.known_features[self.known_count :] = 0

    def add_experts(self, row: EncodedRow, old_count: int) -> None:
        """Combine the features in `known_features[old_count:]` with those that `row` or any expert has."""
        self.is_used[:] = 0
        for feature in self.subsets.members[: self.expert_count].flat:
            self.is_used[feature] = 1
        candidate_count = 0
        for feature in self.known_features[: self.known_count]:
            if self.is_used[feature] or is_present(row, feature):
                self.candidates[candidate_count] = feature
                candidate_count += 1
        for size in range(1, self.size + 1):
            self.add_subsets(size, candidate_count - (self.known_count - old_count), candidate_count)

    def add_subsets(self, size: int, old_count: int, candidate_count: int) -> None:
        """Add the subsets of `size` candidates whose last one is new, in order of increasing index range."""
        features = self.candidates
        for width in range(size - 1, candidate_count if size > 1 else 1):
            for last in range(max(old_count, width), candidate_count):
                for inner in range(1, width if size == 3 else 2):
                    if self.expert_count == len(self.subsets.members):
                        return
                    first = features[last - width] if size > 1 else 0
                    middle = features[last - inner] if size > 2 else 0
                    self.subsets.set_members(self.append_weight(), features[last], first, middle)

"""`auto`: eight inexpensive experts, combined by learned weights.

`encoder` and `scaling` convert a row to an `example` of 16-bit codes, and `window` stores the recent ones.
The experts are in `linear`, `network`, `forest`, `neighbours` and `label_transitions`. `stacker` combines
their votes, and `learner` calls the parts in order.
"""

from driftwake.learners.auto.learner import Auto

__all__ = ["Auto"]

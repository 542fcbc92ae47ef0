"""The snapshot format's version, and the migrations from each earlier one."""

from functools import partial

from driftwake.models.snapshots.migrations import learners, scoring
from driftwake.models.snapshots.migrations.base import migrate_buffer

VERSION = 3

read_buffer = partial(migrate_buffer, (*learners.MIGRATIONS, *scoring.MIGRATIONS))

import re
import shlex

import pytest

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from tests.support.command import run_driftwake


@pytest.fixture
def topics(kafka):
    return TopicAdmin(Connection.parse(kafka))


@pytest.fixture
def run_remedy(kafka):
    """Run the first `driftwake` command that an error message names."""
    return lambda message: run_driftwake(
        *shlex.split(re.search("`driftwake (.*?)`", message)[1]), "--kafka", kafka
    )

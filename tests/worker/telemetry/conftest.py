from contextlib import ExitStack

import pytest

from tests.support.exporter import run_exporter


@pytest.fixture
def start_exporter():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(run_exporter(**options))

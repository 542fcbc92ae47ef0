import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import typeof

from driftwake.core.fingerprint import compute_fingerprint
from driftwake.kernels import Buffer, Kernel, RowGroups

STATE_SOURCE = """
from driftwake.kernels import State, declare_int
{imports}

class Adder(State, frozen=True):
    total = declare_int()

    def process_rows(self, io, rows):
        self.total += {step}
        return len(rows)
"""

RUN_SOURCE = """
import logging
import numpy as np
from driftwake.kernels import Buffer, RowGroups, Kernel
from adder import Adder
logging.basicConfig(level="INFO")
buffer, rows = Buffer(Adder(), ()), np.arange(1)
Kernel(Adder())(rows, np.array([buffer.handle]), RowGroups(rows, rows, rows + 1))
print(buffer["total"])
"""


@pytest.mark.parametrize(
    ("imports", "step"),
    [("from other.steps import STEP", "STEP"), ("import other.steps", "other.steps.STEP")],
)
def test_changed_constant_in_another_package_recompiles(tmp_path, imports, step):
    def run_with_step(value):
        (tmp_path / "other" / "steps.py").write_text(f"STEP = {value}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", RUN_SOURCE]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return process.stdout.strip(), "Compiling" in process.stderr

    (tmp_path / "other").mkdir()
    (tmp_path / "adder.py").write_text(STATE_SOURCE.format(imports=imports, step=step))
    assert [run_with_step(value) for value in (1, 2, 1)] == [("1", True), ("2", True), ("1", False)]


def test_state_without_source_file_can_be_redefined():
    for step in (3, 4):
        namespace = {"__name__": "notebook"}
        exec(STATE_SOURCE.format(imports="", step=step), namespace)
        state, rows = namespace["Adder"](), np.arange(1)
        buffer = Buffer(state, ())
        Kernel(state)(rows, np.array([buffer.handle]), RowGroups(rows, rows, rows + 1))
        assert buffer["total"] == step


def test_field_order_of_an_argument_changes_the_fingerprint():
    orders = [("low", int), ("high", int)], [("high", int), ("low", int)]
    first, second = (compute_fingerprint(typeof(NamedTuple("Range", order)(1, 2))) for order in orders)
    assert first != second

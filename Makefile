PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds lint

demo: .venv/installed
	$(BIN)/driftwake demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --doctest-modules producers processors tests $(ARGS)

# Kernels check no array bounds unless they are compiled like this.
test-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 --dist loadfile \
		$(addprefix tests/,kernels detectors learners scoring models pipeline serialization kafka/test_record_batches.py)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

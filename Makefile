PYTHON ?= python3
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo engine test lint versions

demo: .venv/base-installed
	$(BIN)/aces-gym run examples/cage2.yaml --out results/cage2

# The engine is compiled first, so that the test processes don't each do it.
engine: .venv/dev-installed
	$(BIN)/python -c "import aces_gym; aces_gym.parallel_batch().reset()"

test: engine
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. OLDEST_PYTHON and NEWEST_PYTHON each take a version, which uv finds or fetches, or an interpreter's path.
versions:
	$(PYTHON) .ci/check_versions.py "$(OLDEST_PYTHON)" "$(NEWEST_PYTHON)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/base-installed

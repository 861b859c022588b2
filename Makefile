PYTHON ?= python3
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
RECIPES := cleanrl torchrl rllib supersuit tianshou mappo
RECIPE_BIN := build/recipes/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo engine test test-all lint versions recipes

demo: .venv/base-installed
	$(BIN)/aces-gym run examples/cage2.yaml --out results/cage2

# The engines are compiled first, so that the test processes don't each do it.
engine: .venv/dev-installed
	$(BIN)/python -c "import aces_gym; aces_gym.parallel_batch().reset()"
	$(BIN)/python -c "from aces_gym.envs.features.shortlist import blue, red"
	$(BIN)/python -c "from aces_gym import cage4; envs = cage4.parallel_batch(); envs.reset(); envs.step(dict.fromkeys(cage4.AGENTS, [0]))"

test: engine
	$(PYTEST) -m "not slow"

test-all: engine
	$(PYTEST)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: docs
docs: .venv/docs-installed
	$(BIN)/mkdocs build --strict --site-dir build/site

.venv/docs-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[docs]"
	touch $@ .venv/base-installed

# Needs uv. OLDEST_PYTHON and NEWEST_PYTHON each take a version, which uv finds or fetches, or an interpreter's path.
versions:
	$(PYTHON) .ci/check_versions.py "$(OLDEST_PYTHON)" "$(NEWEST_PYTHON)"

# RLlib needs another Gymnasium than CI tests, so the recipes have an environment of their own.
recipes: $(RECIPES:%=results/recipes/%/study/report.html)

results/recipes/%/study/report.html: | build/recipes/installed
	rm -rf results/recipes/$*
	$(RECIPE_BIN)/python examples/recipes/$*_*.py --out results/recipes/$*
	$(RECIPE_BIN)/aces-gym run results/recipes/$*/experiment.yaml --out results/recipes/$*/study

build/recipes/installed: pyproject.toml examples/recipes/requirements.txt
	$(PYTHON) -m venv build/recipes
	$(RECIPE_BIN)/python -m pip install --quiet --requirement examples/recipes/requirements.txt --editable .
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/base-installed

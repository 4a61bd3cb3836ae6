PYTHON ?= python3
BIN := .venv/bin
# Each core runs a process of tests, so the libraries' own threads would only wait for each other.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PARALLEL := -n auto --dist worksteal

.PHONY: demo test test-quick test-oldest lint bench experiments check-install

demo: .venv/.feint
	$(BIN)/feint demo

test: .venv/.dev
	$(ONE_THREAD) $(BIN)/pytest $(PARALLEL)

test-quick: .venv/.dev
	$(ONE_THREAD) $(BIN)/pytest $(PARALLEL) -m "not slow"

# The oldest libraries use names that their own, newest, dependencies have deprecated.
test-oldest: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip compile --quiet pyproject.toml --extra all --resolution lowest-direct --no-deps -o .venv/oldest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/oldest --constraint .venv/oldest/pins.txt --editable ".[dev]"
	$(ONE_THREAD) .venv/oldest/bin/pytest $(PARALLEL) -W ignore::DeprecationWarning -o cache_dir=.venv/oldest/cache

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group peers
	$(BIN)/python -m benchmarks

experiments: .venv/.dev
	$(BIN)/python -m experiments

check-install:
	PYTHON=$(PYTHON) bash .ci/check-install

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.feint: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.feint

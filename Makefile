PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The matrices are small, so BLAS threads only get in each other's way.
export OPENBLAS_NUM_THREADS := 1

.PHONY: reproduce demo test lint scorecard

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev,bench]"
	touch $@

demo: $(VENV)/ready
	mkdir -p build
	$(BIN)/python examples/export_co2.py build/co2.csv
	$(BIN)/curvetest trend build/co2.csv --x date --y co2 --plot build/co2.png

test: $(VENV)/ready
	$(BIN)/pytest --numprocesses 2

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

scorecard: $(VENV)/ready
	$(BIN)/python -m benchmarks.scorecard

# For a first look: make reproduce ARGS=--quick
reproduce: $(VENV)/ready
	$(BIN)/python -m benchmarks.reproduce $(ARGS)

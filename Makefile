PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
OLDEST_PYTHON ?= 3.11
LOWEST ?= build/lowest
INSTALL_LOWEST := $(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python
# The matrices are small, so BLAS threads only get in each other's way.
export OPENBLAS_NUM_THREADS := 1
# The tests start many interpreters, and each would compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lowest lint docs pictures wheel scorecard bench reproduce

demo: $(VENV)/demo-ready
	mkdir -p build
	$(BIN)/python examples/export_co2.py build/co2.csv
	$(BIN)/curvetest trend build/co2.csv --x date --y co2 --plot build/co2.png --report build/co2.html

test: $(VENV)/ready
	$(BIN)/pytest --numprocesses 2

# The tests with the oldest libraries that pyproject.toml allows. The tools that run them stay recent.
lowest: $(BIN)/uv
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(OLDEST_PYTHON) $(LOWEST)
	$(INSTALL_LOWEST) --resolution lowest-direct --editable ".[xarray,dask]"
	$(BIN)/uv pip freeze --quiet --python $(LOWEST)/bin/python --exclude-editable > $(LOWEST)/versions.txt
	$(INSTALL_LOWEST) --constraint $(LOWEST)/versions.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest $(ARGS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/ready
	$(BIN)/mkdocs build --strict

pictures: $(VENV)/ready
	$(BIN)/python examples/draw_pictures.py docs/pictures

wheel: $(BIN)/uv
	.ci/check-wheel $(abspath $(BIN))

# The measuring targets pass ARGS on. For a first look: make reproduce ARGS=--quick
scorecard: $(VENV)/ready
	$(BIN)/python -m benchmarks.scorecard $(ARGS)
	$(BIN)/python -m benchmarks.nulls $(ARGS)
	$(BIN)/python -m benchmarks.power $(ARGS)
	$(BIN)/python -m benchmarks.designs $(ARGS)
	$(BIN)/python -m benchmarks.doses $(ARGS)
	$(BIN)/python -m benchmarks.limits $(ARGS)
	$(BIN)/python -m benchmarks.hazards $(ARGS)
	$(BIN)/python -m benchmarks.splits
	$(BIN)/python -m benchmarks.rivals $(ARGS)
	$(BIN)/python -m benchmarks.false_discoveries $(ARGS)

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks.speed $(ARGS)

reproduce: $(VENV)/ready
	$(BIN)/python -m benchmarks.reproduce $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

# statsmodels brings the demo's data.
$(VENV)/demo-ready: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable . statsmodels
	touch $@

$(VENV)/ready: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".[dev,bench,docs]"
	touch $@

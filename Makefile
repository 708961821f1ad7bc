PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?= algo=relq gamma=0.9999
INSTALL := $(BIN)/python -m pip install --quiet --editable

.PHONY: run test lint bench gpu reference

run: $(VENV)/.installed
	$(BIN)/python run.py $(ARGS)

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.installed-bench
	$(BIN)/python -m pip install --quiet --no-deps gymnax  # it asks for an older Gymnasium, which it need not have
	$(BIN)/python -m benchmarks

reference: $(VENV)/.installed
	$(BIN)/python docs/write_reference.py

# Needs a CUDA build of torch and the cuda12 or cuda13 extra in $(PYTHON).
gpu:
	$(PYTHON) -m pytest -q -m gpu
	$(PYTHON) -m benchmarks gpu gpu_jobs gpu_threshold gpu_networks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@

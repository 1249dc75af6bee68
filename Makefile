PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-arm lint

demo: .venv/.product
	$(BIN)/wfst-asr decode grammars/home.jsgf examples/synthetic-command.flac --json

test: .venv/.dev
	$(BIN)/pytest
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/boundscheck $(BIN)/pytest -q tests/compiler tests/decoder tests/fst tests/graph tests/lm

test-arm: .venv/.dev
	tools/test_arm.sh

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product

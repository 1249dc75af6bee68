PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-arm test-home-assistant test-asterisk lint add-on

demo: .venv/.product
	$(BIN)/wfst-asr decode grammars/home.jsgf examples/synthetic-command.flac --json

test: .venv/.dev
	$(BIN)/pytest
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/boundscheck $(BIN)/pytest -q tests/compiler tests/decoder tests/fst tests/graph tests/lm

test-arm: .venv/.dev
	tools/test_arm.sh

test-home-assistant: .venv/.dev
	$(HASS) tools/test_home_assistant.py $(BIN)/wfst-asr

test-asterisk: .venv/.dev
	$(BIN)/python tools/test_asterisk.py $(ASTERISK)

# The Supervisor takes every config.yaml below /addons for an add-on, so only what pip needs goes beside ours.
ADD_ON ?= build/wfst-asr
add-on:
	rm -rf $(ADD_ON) && mkdir -p $(ADD_ON)/source && cp add-on/* $(ADD_ON)
	git archive HEAD pyproject.toml hatch_build.py README.md LICENSE NOTICE wfst_asr | tar -x -C $(ADD_ON)/source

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

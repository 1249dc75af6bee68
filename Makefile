PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-arm test-home-assistant lint add-on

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

add-on:
	rm -rf build/wfst-asr && mkdir -p build && cp -r add-on build/wfst-asr
	git archive --prefix=source/ HEAD | tar -x -C build/wfst-asr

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

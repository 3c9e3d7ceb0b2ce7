PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench test test-slow lint

bench: .venv/.product
	$(BIN)/zoo bench

test: .venv/.tools
	$(BIN)/pytest

test-slow: .venv/.tools
	$(BIN)/pytest -m slow

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product

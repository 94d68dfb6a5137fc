PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo webcam test test-system lint

demo: $(VENV)/.product
	$(BIN)/sorter demo

webcam: $(VENV)/.product
	$(BIN)/sorter run --config config/webcam.yaml

test: $(VENV)/.dev
	$(BIN)/python -m sorter.station.compile
	$(BIN)/pytest -n 2

test-system:
	bash tests/system/run

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.product

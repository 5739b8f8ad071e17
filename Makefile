PYTHON ?= python3
BIN := .venv/bin
LINKS := cellcal/drivers cellcal/procedures cellcal/sim

.PHONY: demo test lint benchmarks setup

demo: setup
	$(BIN)/cellcal demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: setup
	$(BIN)/python -m benchmarks.real_data
	$(BIN)/python -m benchmarks.demo_seeds
	$(BIN)/python -m benchmarks.random_cells
	$(BIN)/python -m benchmarks.served
	$(BIN)/python -m benchmarks.kills
	$(BIN)/python -m benchmarks.install

setup: .venv/installed $(LINKS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Without these links mypy and import-linter would silently skip three folders.
$(LINKS):
	ln -s ../$(notdir $@) $@

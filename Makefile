PYTHON ?= python3
BIN := .venv/bin
LINKS := cellcal/drivers cellcal/examples cellcal/procedures cellcal/sim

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

BENCHMARKS := demo_seeds install real_data against_opencv planned_views coverage kinhec_peer speed \
	random_cells served kills

# About two hours. Each exits non-zero if it misses a target, and the rest still run.
benchmarks: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[benchmarks]"
	missed=0; for name in $(BENCHMARKS); do \
		OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.$$name || missed=1; \
	done; exit $$missed

setup: .venv/installed $(LINKS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Without these links mypy and import-linter would silently skip these folders.
$(LINKS):
	ln -s ../$(notdir $@) $@

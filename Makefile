PYTHON ?= python3
BIN := .venv/bin
LINKS := cellcal/drivers cellcal/examples cellcal/procedures cellcal/sim

.PHONY: demo test lint benchmarks setup

demo: setup
	$(BIN)/cellcal demo

# Many tests start processes, which would each compile the source where caching is turned off.
test: lint
	$(BIN)/python -m compileall -q cellcal drivers procedures sim
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS := demo_seeds install real_data against_opencv planned_views coverage kinhec_peer speed \
	random_cells served kills examples verdicts drift ten_years accusations fuzz_readers limits \
	arm_calibration corrected_arm

# About four hours. Each exits non-zero if it misses a target, and the rest still run.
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

PYTHON ?= python3
BIN := .venv/bin
LINKS := cellcal/drivers cellcal/examples cellcal/procedures cellcal/sim
SOURCE := cellcal drivers examples procedures sim
pytest = $(1)/pytest -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-lowest-direct test-highest lint types windows-types benchmarks pictures screenshots setup

demo: setup
	$(BIN)/cellcal demo

# Many tests start processes, which would each compile the source where caching is turned off.
test: lint
	$(BIN)/python -m compileall -q $(SOURCE)
	$(call pytest,$(BIN))

# Whole jobs, and the tests that need an extra, a browser or another maker's program.
# Those in tests/slow/alone keep to a controller's real time, so they run one at a time.
test-slow: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,slow-tests]"
	$(BIN)/pytest -n 2 --dist loadfile tests/slow --ignore tests/slow/alone
	$(BIN)/pytest tests/slow/alone

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ruff check --quiet --preview --select unspecified-encoding $(SOURCE)
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory --jobs 2 types windows-types

types:
	$(BIN)/mypy

windows-types:
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32

# The tests again, with each dependency as old as pyproject.toml allows, or as new. For example:
# make test-highest PYTHON=python3.12
test-lowest-direct test-highest: test-%: $(LINKS)
	$(PYTHON) -m venv --clear build/$*
	build/$*/bin/pip install --quiet uv
	build/$*/bin/uv pip compile --quiet --python build/$* --resolution $* --only-binary :all: \
		--no-deps pyproject.toml > build/$*/versions.txt
	build/$*/bin/pip install --quiet --constraint build/$*/versions.txt --editable ".[dev]"
	build/$*/bin/python -m compileall -q $(SOURCE)
	$(call pytest,build/$*/bin)

BENCHMARKS := demo_seeds examples real_cells random_cells mesh_clearance served kills install \
	regions verdicts corrected_arm factory_lens drift heat ten_years hints by_hand listening page \
	real_data imperfect_arms slips accusations file_cases wide_lens against_opencv kinhec_peer \
	coverage planned_views speed fuzz_readers limits arm_calibration ripple_spectrum mutations

# About four hours. Each exits non-zero if it misses a target, and the rest still run.
benchmarks: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[benchmarks,slow-tests]"
	missed=0; for name in $(BENCHMARKS); do \
		OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.$$name || missed=1; \
	done; exit $$missed

pictures: setup
	$(BIN)/python docs/pictures/draw.py

# It needs Chromium, and what `make test-slow` installs.
screenshots: setup
	CELLCAL_SCREENSHOTS=build/screens $(BIN)/pytest tests/slow/alone -k from_an_empty_folder
	cp build/screens/describe.png docs/pictures/browser-describe.png
	cp build/screens/approve-job.png docs/pictures/browser-approve.png
	cp build/screens/result.png docs/pictures/browser-result.png
	cp build/screens/report.png docs/pictures/report.png

setup: .venv/installed $(LINKS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Without these links mypy and import-linter would silently skip these folders.
$(LINKS):
	ln -s ../$(notdir $@) $@

# Needs Python 3.11 or later and Java 17 or later. Each target installs the rest into a folder here.
PYTHON ?= python3
# VERSIONS=floor runs the tests on what Databricks 15.4 ML has.
VERSIONS ?= newest
FLOOR_PYTHON ?= python3.11
FLOOR_PINS = .ci/databricks-15.4.txt
PYTEST_ARGS ?=
# Their jars are built for Spark 3.5, so these always run on the oldest versions.
STORAGE_TESTS = tests/platforms/test_s3a.py tests/platforms/test_iceberg.py

newest_VENV = .venv
floor_VENV = .venv-floor
VENV = $($(VERSIONS)_VENV)
# Idle OpenMP threads would spin against the other process.
IN_TWO_PROCESSES = OMP_WAIT_POLICY=passive $(VENV)/bin/pytest -n 2 --dist worksteal

.PHONY: demo docs test test-slow test-platforms test-storage test-install lint setup setup-storage fixtures

demo: .venv/.local
	.venv/bin/mcbc-spark demo

docs: .venv/.docs
	.venv/bin/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs site

test: setup
	$(IN_TWO_PROCESSES) $(PYTEST_ARGS)

test-slow: setup
	$(IN_TWO_PROCESSES) -m slow $(PYTEST_ARGS)

test-platforms: setup
	$(VENV)/bin/pytest -m platform $(addprefix --ignore=,$(STORAGE_TESTS)) $(PYTEST_ARGS)
	$(MAKE) test-storage PYTEST_ARGS=

test-storage: setup-storage
	$(floor_VENV)/bin/pytest -m platform $(STORAGE_TESTS) $(PYTEST_ARGS)

test-install:
	PYTHON=$(PYTHON) bash tests/platforms/install_and_demo.sh

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

setup: $(VENV)/.dev

setup-storage: .venv-floor/.storage

# Only for a new format version, which gets a new folder: the old folders must go on loading.
fixtures: .venv/.dev .venv-floor/.dev
	.venv/bin/python -m tests.fixtures.saved_models newest
	.venv-floor/bin/python -m tests.fixtures.saved_models floor

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv-floor/bin/pip:
	$(FLOOR_PYTHON) -m venv .venv-floor

.venv/.local: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[local]"
	touch $@

.venv/.dev: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[local,dev]" "pyspark[connect]"
	touch .venv/.local $@

.venv/.docs: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[local,docs]"
	touch .venv/.local $@

# Not the extra "local": its xgboost-cpu begins at 2.1.
.venv-floor/.dev: pyproject.toml $(FLOOR_PINS) | .venv-floor/bin/pip
	.venv-floor/bin/pip install --quiet --constraint $(FLOOR_PINS) --editable ".[dev]" pyspark xgboost findspark
	touch $@

# Only the jars of the listed packages are used, so their Python dependencies are left out.
.venv-floor/.storage: .ci/storage-jars.txt .venv-floor/.dev
	.venv-floor/bin/pip install --quiet --constraint $(FLOOR_PINS) "moto[s3]>=5,<6" flask flask-cors
	.venv-floor/bin/pip install --quiet --no-deps --upgrade --target .venv-floor/jars --requirement $<
	touch $@

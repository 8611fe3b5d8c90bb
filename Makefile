PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 1
SEEDS ?= 1
BIN := $(VENV)/bin
FLOORS := $(VENV)-floors
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests that lean on a library. Those of the search and of training are slow, and use little but NumPy.
FLOOR_TESTS := $(addprefix tests/, cli discovery evaluation files models render rules service tables \
	methods/baselines/test_ordce.py causal/test_equations.py causal/test_fitting.py datasets/test_files.py \
	methods/test_contract.py methods/test_exact.py search/test_exact.py \
	pipeline/test_recheck.py world/test_verifier.py spark/test_spark.py \
	test_explainer.py test_saved_formats.py test_simulation.py test_storage.py)
# The first two need a browser. The last sends a date in 1066, which pandas 2 cannot read.
NOT_AT_FLOORS := --ignore=tests/render/test_page.py --ignore=tests/service/test_workbench.py \
	--deselect 'tests/service/test_service.py::test_odd_cells_change_nothing_for_other_requests[unreadable]'

.PHONY: demo docs test test-spark test-floors java lint bench reproduce clean

demo: $(VENV)/.installed
	$(BIN)/wayforward demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build

java:
	@command -v java >/dev/null || [ -n "$$JAVA_HOME" ] || \
		{ echo "Spark needs Java 17 or later. On Debian: apt-get install default-jre-headless" >&2; exit 2; }

test-spark: java $(VENV)/.installed-spark
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest tests/spark/test_spark.py

test-floors: java $(FLOORS)/.installed
	OMP_NUM_THREADS=1 $(FLOORS)/bin/python -m pytest $(FLOOR_TESTS) $(NOT_AT_FLOORS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.bench --workers $(WORKERS) $(ARGS)

reproduce: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.reproduce --seeds $(SEEDS) --workers $(WORKERS) \
		$(if $(ONLY),--only $(ONLY)) $(ARGS)

clean:
	rm -rf $(VENV) $(FLOORS) site .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.installed

$(VENV)/.installed-spark: $(VENV)/.installed-dev
	$(INSTALL) --editable '.[spark]'
	touch $@

$(FLOORS)/.installed: pyproject.toml constraints.txt .ci/floors.py
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python .ci/floors.py > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt \
		--constraint $(FLOORS)/floors.txt --editable '.[test,spark]'
	touch $@

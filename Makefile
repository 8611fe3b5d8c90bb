PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 1
SEEDS ?= 1
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-spark lint bench reproduce clean

demo: $(VENV)/.installed
	$(BIN)/wayforward demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-spark: $(VENV)/.installed-spark
	@command -v java >/dev/null || [ -n "$$JAVA_HOME" ] || \
		{ echo "Spark needs Java 17 or later. On Debian: apt-get install default-jre-headless" >&2; exit 2; }
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest tests/spark/test_spark.py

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
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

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

# Each target sets up .venv by itself. With pyenv, .python-version selects Python 3.12.
PYTHON ?= $(shell for p in python3.12 python3 python3.13 python3.14; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo test quick lint docs notebooks benchmarks

demo: $(BIN)/genclass  ## Compare the classifiers on iris, and write report.html
	$(BIN)/genclass compare --report report.html

test: lint docs  ## Everything that CI checks
	OPENBLAS_NUM_THREADS=1 MPLBACKEND=agg $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup --cov

quick: .venv/installed  ## The tests that take a moment each, in about a minute
	OPENBLAS_NUM_THREADS=1 MPLBACKEND=agg $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup -m "not slow" tests

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed  ## Build the manual into site/
	$(BIN)/mkdocs build --strict --quiet

notebooks: .venv/installed  ## Run every notebook, and store its outputs
	GENCLASS_QUIET=1 $(BIN)/jupyter execute --inplace notebooks/*.ipynb

benchmarks: .venv/installed  ## Time genclass beside its peers
	$(PIP) --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks.speed

# The demo needs no developer's tool, and compiles only the modules that it imports.
$(BIN)/genclass: | $(BIN)/pip
	$(PIP) --no-compile --editable .

.venv/installed: pyproject.toml | $(BIN)/pip
	$(PIP) --editable '.[dev]'
	touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "genclass needs Python 3.12 or later. Install it, or run: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

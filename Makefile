PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
PORT ?= 8000
BIN := $(VENV)/bin

.PHONY: run test lint benchmark constraints

run: $(VENV)/with-boosters
	$(BIN)/explain serve --demo --port $(PORT)

test: $(VENV)/with-test
	@# Under PYTHONDONTWRITEBYTECODE, each of the tests' many processes would compile these again.
	$(BIN)/python -m compileall -q explain service
	$(BIN)/python -m explain.warm
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/with-benchmarks
	@# It asks for NumPy 1, but runs on 2.
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps pysubgroup==0.9.0
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

# Each direct dependency of the product at its lower bound. Name this file in CONSTRAINTS to install those.
$(VENV)/lowest.txt: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra all --no-deps --resolution lowest-direct --upgrade \
		--python $(BIN)/python --quiet --output-file $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else \
		"Python 3.11 to 3.13 is needed. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt uv

# One stamp for each extra that has been installed.
$(VENV)/with-%: pyproject.toml $(CONSTRAINTS) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint $(CONSTRAINTS) --editable '.[$*]'
	@touch $@

PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin

# numba does not notice when a compiled function calls a changed one in another file.
JITTED = $(shell grep -rl --include=*.py "@jit" exactfd)

.PHONY: demo test lint

demo: $(VENV)/installed $(VENV)/compiled
	$(BIN)/exactfd dim 2,16,16,1

test: $(VENV)/installed-test $(VENV)/compiled
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile
	$(BIN)/exactfd check proofs

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

$(VENV)/compiled: $(JITTED) | $(VENV)/installed
	find exactfd -name '*.nb[ic]' -delete
	touch $@

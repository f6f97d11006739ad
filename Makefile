PYTHON ?= python3
BIN = .venv/bin

# numba does not notice when a compiled function calls a changed one in another file.
JITTED = $(shell grep -rl --include=*.py "@jit" exactfd)

.PHONY: demo test lint

demo: .venv/installed .venv/compiled
	$(BIN)/exactfd dim 2,16,16,1

test: .venv/installed-test .venv/compiled
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile
	$(BIN)/exactfd check proofs

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

.venv/compiled: $(JITTED) | .venv/installed
	find exactfd -name '*.nb[ic]' -delete
	touch $@

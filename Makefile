# Each target first installs what it needs into $(VENV), on the Python in .python-version.
# `make TARGET PYTHON=python3.12` selects another interpreter.
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := @sh scripts/create-venv.sh "$(VENV)" "$(PYTHON)"

# Modules are compiled on first import, not at installation, so the bytecode must be cached.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-offline test lint
.NOTPARALLEL:

install:
	$(INSTALL) dev

demo:
	$(INSTALL)
	$(BIN)/sightlist demo

# For machines that cannot reach the Hugging Face hub: uses the tests' copy of the models.
demo-offline:
	$(INSTALL) models
	$(BIN)/sightlist demo --models "$$($(BIN)/python -m tests.model_files)"

test:
	$(INSTALL) test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(VERSION) || echo python3)
BIN := .venv/bin
LOCK := $(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version $(VERSION) --no-annotate --no-header

.PHONY: book pdf bench test lint unit notebooks refresh lab lock clean

book: .venv/.reader
	rm -rf _build/html
	$(BIN)/jupyter-book build . --all --warningiserror --nitpick --keep-going

pdf: book .venv/.developer
	$(BIN)/python -m tools.pdf

test: lint unit notebooks

lint: .venv/.developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: .venv/.developer
	$(BIN)/pytest -n auto --dist loadfile

notebooks: .venv/.developer
	$(BIN)/pytest -n auto --dist loadscope --nbval --nbval-current-env chapters

# `make refresh ONLY=chapters/02-least-squares.ipynb` refreshes one notebook.
refresh: .venv/.reader
	$(BIN)/python -m tools.refresh $(ONLY)

# `make bench ARGS="--cpu lasso"` passes arguments on; see docs/benchmarks.md.
bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

lab: .venv/.reader
	$(BIN)/jupyter lab chapters

lock: .venv/.developer
	$(LOCK) --upgrade --extra book --extra course --extra dev -o requirements-dev.txt
	$(LOCK) --extra book --constraint requirements-dev.txt -o requirements.txt
	echo "-e ." >> requirements.txt

clean:
	rm -rf _build
	find linmodlib -name '*.nb[ic]' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.reader: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/.developer: requirements-dev.txt .venv/.reader
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@

# The peers get an environment of their own, so that they cannot constrain the book's.
.venv-bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet -e ".[bench]"
	touch $@

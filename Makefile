PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test lint docs wheel bench

demo: .venv/.train
	$(BIN)/curate demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.train
	$(BIN)/python -c "from curate.reference import steps_markdown; print(steps_markdown(), end='')" > docs/steps.md

wheel: .venv/.dev
	$(BIN)/python -m build --wheel

bench: .venv/.dev .venv-peers/.installed
	$(BIN)/python benchmarks/run.py --peers .venv-peers/bin/python --write docs/benchmarks.md
	$(BIN)/python benchmarks/scale.py --write docs/benchmarks.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.train .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@

# The peers get an environment of their own: datatrove's fastText and ours install the same module.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	.venv-peers/bin/python -m pip install --quiet --no-deps litdata==0.2.78
	touch $@

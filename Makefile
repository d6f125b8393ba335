PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALLED := .venv/installed
RUNNABLE := .venv/runnable
# A broken link or anchor, or a page that docs/index.md does not list, is a warning.
SPHINX := $(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir .venv/doctrees
# Every core has a worker, and glibc would map each small build's arrays anew.
FOR_SMALL_BUILDS := OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 \
	MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

.PHONY: install demo ui test lint docs lock

install: $(INSTALLED)

demo: $(RUNNABLE)
	$(BIN)/whenwhere demo demo

ui: $(RUNNABLE)
	$(BIN)/whenwhere ui demo

test: $(INSTALLED)
	tests/get-browser.sh .venv
	$(FOR_SMALL_BUILDS) tests/in-memory.sh $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(SPHINX) --builder dummy . .venv/doctrees
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/python -m whenwhere.tables.dictionary > docs/reference/tables.md
	$(BIN)/python -m whenwhere.settings.manual_page > docs/reference/settings.md
	$(BIN)/python -m whenwhere.pipelines.cli.manual_page > docs/reference/commands.md
	$(BIN)/python -m whenwhere.api.manual_page > docs/reference/python.md
	$(BIN)/python -m whenwhere.pipelines.graph.picture > docs/asset-graph.svg
	rm -rf site
	$(SPHINX) . site

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-annotate --no-header --quiet --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

$(RUNNABLE): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable .
	touch $@

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirement requirements.lock --editable .
	$(BIN)/python -m compileall -q assets pipelines resources whenwhere
	touch $@

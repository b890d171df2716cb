PYTHON ?= python3
CORES ?= $(shell $(PYTHON) -c "import os; print(os.cpu_count())")
BIN := .venv/bin

.PHONY: install demo test lint lint-js foundation coverage docs dag pins bench slurm-test

install: .venv/.installed

.venv/.installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else 'volgrid needs Python 3.11 to 3.13: make PYTHON=python3.12')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q workflow
	touch $@

demo: install
	$(BIN)/volgrid run demo --cores $(CORES)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# Needs Node.js.
lint-js:
	npm ci --no-audit --no-fund
	npm run lint

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The model `foundation` needs PyTorch, so it is installed as a user would install it, in an environment of its own.
foundation:
	test -x .venv-foundation/bin/pip || $(PYTHON) -m venv .venv-foundation
	.venv-foundation/bin/pip install --quiet --constraint envs/foundation.txt ".[foundation]" pytest hypothesis
	.venv-foundation/bin/pytest tests/models/test_foundation.py tests/models/test_every_model.py -k foundation

coverage: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --cov --cov-report term --cov-report html

docs: install
	$(BIN)/python -c "from volgrid.cli.reference import settings_page; print(settings_page(), end='')" > docs/settings.md
	$(BIN)/python -c "from volgrid.cli.reference import references_page; print(references_page(), end='')" > docs/references.md

# Needs Graphviz. The picture leaves out the arrows that others imply.
dag: install
	$(BIN)/volgrid run benchmarks/every_rule.yaml -- --rulegraph | sed 's/penwidth=2/penwidth=1.2/' | tred \
	    | dot -Tsvg -Gnodesep=0.2 -Granksep=0.25 -Nheight=0.3 > docs/dag.svg

# Needs uv.
pins:
	uv pip compile pyproject.toml --extra slurm --extra dev --universal --python-version 3.11 --no-annotate --no-header -o envs/requirements.txt
	uv pip compile pyproject.toml --extra foundation --universal --python-version 3.11 --no-annotate --no-header -o envs/foundation.txt

.venv-%/.installed: envs/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

bench: install .venv-neuralforecast/.installed .venv-nixtla/.installed
	$(BIN)/python benchmarks/performance.py $(DATA) $(BENCH_ARGS)

slurm-test: install
	unshare --net --uts --mount --pid --fork --mount-proc bash benchmarks/slurm_test.sh

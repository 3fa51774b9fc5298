PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALLED := .venv/installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run install test check format docs gallery bench

run: $(INSTALLED)
	@$(BIN)/metaprobe run --configfile config/config.yaml --cores $(CORES)
	@echo "Open results/demo/report.html in a browser."

install: $(INSTALLED)

$(INSTALLED): pyproject.toml envs/requirements.txt
	$(PYTHON) -c 'import sys; sys.exit("metaprobe needs Python 3.11+" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src # as pip does for a wheel, so that each job starts sooner
	touch $@

# SLOW=1 adds the tests that use real models, install the package, or run many workflows or trials.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(SLOW),,-m 'not slow')

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	@# Only the standard library differs on the other platforms, so other packages are not read again.
	for platform in darwin win32; do $(BIN)/mypy --platform $$platform --no-site-packages \
		--no-warn-unused-ignores --cache-dir .mypy_cache/$$platform src || exit 1; done
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

docs: $(INSTALLED)
	$(BIN)/mkdocs build
	@echo "Open site/index.html in a browser."

# Redraws the pictures that the manual opens with.
gallery: $(INSTALLED)
	folder=$$(mktemp -d) && cd $$folder && metaprobe init . && \
		for script in $(CURDIR)/docs/gallery/*.py; do python $$script || exit 1; done && \
		cp *.png $(CURDIR)/docs/gallery && rm -r $$folder

# BENCH picks benchmarks by name. DIRECTPROBE is a checkout of the authors' code, to time beside
# ours, and DIRECTPROBE_PYTHON an interpreter that has its requirements. LENS_PYTHON is one that
# has TransformerLens.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(BENCH) $(if $(DIRECTPROBE),--directprobe $(DIRECTPROBE)) \
		$(if $(DIRECTPROBE_PYTHON),--python $(DIRECTPROBE_PYTHON)) \
		$(if $(LENS_PYTHON),--transformer-lens $(LENS_PYTHON))

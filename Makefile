PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# Python compiles the modules that are used, once. That is quicker than letting pip compile them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs wheel wheels bench

demo: $(VENV)/.base  ## reproduce the paper's figures in figures/
	$(BIN)/svmcurves figures --quick --out figures

test: $(VENV)/.test  ## SLOW=1 adds the tests that CI also runs, and SLOW=all every case of those
	$(BIN)/python -m pytest -q -n 2 --dist worksteal $(if $(SLOW),,-m "not slow") $(if $(filter all,$(SLOW)),--validate)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev  ## the manual, in build/html
	$(BIN)/sphinx-build -q -W --keep-going docs build/html

wheel: $(VENV)/.dev  ## build the wheel, and run it in a new environment
	PYTHON=$(abspath $(BIN))/python bash .ci/check-wheel

wheels: $(VENV)/.dev  ## one for each platform, in dist/; needs micromamba
	PYTHON=$(abspath $(BIN))/python bash .ci/build-wheels

bench: $(VENV)/.bench  ## the README's figures; ARGS=all, or a part's name, runs the long ones; TABLES="folder ..." replaces the public tables
	$(BIN)/python -m benchmarks $(addprefix --tables ,$(TABLES)) $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "svmcurves needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra in pyproject.toml. Installing builds the compiled core, if its sources have changed.
$(VENV)/.%: pyproject.toml hatch_build.py $(wildcard src/svmcurves/_solver/native/*.*) | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e '.$(if $(filter base,$*),,[$*])'
	@touch $@

# Every target does its own set-up. Only Python 3.11+ and make are needed for `demo` and `test`.
PYTHON ?= python3
VENV := .venv
SOURCES := src bridge/highbeam_bridge pipelines runner_configs schemas transforms
DIST := .work/dist
# The tests start many interpreters, which would each compile their modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-packaging lint install dist constraints

demo: install
	$(VENV)/bin/highbeam demo --output runs/demo

test: install
	POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 $(VENV)/bin/pytest -q -n 2 --dist loadfile $(FLAGS)

test-slow: install
	$(VENV)/bin/pytest -q -m "slow and not (reference or browser or torch or cluster)"

test-packaging: install
	$(VENV)/bin/pytest -q -m packaging

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy -p highbeam
	$(VENV)/bin/mypy --explicit-package-bases tools/timing examples
	$(VENV)/bin/lint-imports

$(VENV)/dependencies: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -c constraints.txt -e ".[dev]" \
		--config-settings editable_mode=strict
	$(LIST_SOURCES) > $(VENV)/sources
	touch $@

# A strict editable install links file by file, so it is repeated when a file comes or goes.
LIST_SOURCES = find $(SOURCES) -type f -not -name '*.pyc' -not -path '*.egg-info/*' | sort
install: $(VENV)/dependencies
	@$(LIST_SOURCES) | cmp -s - $(VENV)/sources || { \
		$(VENV)/bin/python -m pip install -q --no-deps --no-build-isolation -e . \
		--config-settings editable_mode=strict && $(LIST_SOURCES) > $(VENV)/sources; }

# highbeam as users get it: a wheel, built from the source package.
dist: install
	rm -rf $(DIST)
	$(VENV)/bin/python -m build --outdir $(DIST) . > /dev/null

# Pins what is installed. To upgrade, empty constraints.txt and remove the environment first.
constraints: install
	$(VENV)/bin/python -m pip freeze --exclude-editable > constraints.txt

include $(wildcard tools/make/*.mk)

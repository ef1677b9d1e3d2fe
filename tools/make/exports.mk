# The exports, against the real MLflow and Rerun, in an environment of their own.
EXPORTS := .work/exports

$(EXPORTS)/ready: tools/make/exports.txt pyproject.toml | dist
	$(PYTHON) -m venv $(EXPORTS)
	$(EXPORTS)/bin/pip install --quiet --no-compile --requirement $< $(DIST)/*.whl
	touch $@

.PHONY: test-exports
test-exports: dist $(EXPORTS)/ready
	$(EXPORTS)/bin/pip install --quiet --force-reinstall --no-deps $(DIST)/*.whl
	$(EXPORTS)/bin/python -m pytest -q -m exports tests/pipelines/test_export.py

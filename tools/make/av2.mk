# The package av2, as the reference for the benchmark of that name and for the bridge's stand-in.

AV2_ENV := .work/av2

$(AV2_ENV)/installed: tools/make/av2.txt | install
	$(VENV)/bin/python -m venv --clear $(AV2_ENV)
	$(AV2_ENV)/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

.PHONY: test-av2 benchmark-av2
test-av2: install $(AV2_ENV)/installed
	$(VENV)/bin/python -m pytest -m reference tests/protocols/av2

benchmark-av2: install $(AV2_ENV)/installed
	$(VENV)/bin/python -m tools.timing.av2_detection

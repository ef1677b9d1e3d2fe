# The official nuScenes evaluator. It needs NumPy 1, so it has an environment of its own.
.PHONY: test-devkit benchmark-nuscenes benchmark-tracking

.work/devkit/ready: tools/make/devkit.txt
	$(PYTHON) -m venv .work/devkit
	.work/devkit/bin/python -m pip install -q -c tools/make/devkit.txt nuscenes-devkit motmetrics
	touch $@

test-devkit: install .work/devkit/ready
	$(VENV)/bin/pytest -q -m reference tests/protocols/nuscenes*/test_official.py

benchmark-nuscenes: install .work/devkit/ready
	$(VENV)/bin/python -m tools.timing.nuscenes $(FLAGS)

benchmark-tracking: install .work/devkit/ready
	$(VENV)/bin/python -m tools.timing.tracking $(FLAGS)

# Waymo's official operator. Despite its name, its package loads only under TensorFlow 2.13.
.PHONY: test-waymo benchmark-waymo

.work/waymo/ready: tools/make/waymo.txt
	$(PYTHON) -m venv .work/waymo
	.work/waymo/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

test-waymo: install .work/waymo/ready
	$(VENV)/bin/pytest -q -m reference tests/protocols/waymo

benchmark-waymo: install .work/waymo/ready
	$(VENV)/bin/python -m tools.timing.waymo $(FLAGS)

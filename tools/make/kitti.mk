# mmdet3d's KITTI evaluator, as a reference for tests and as the benchmark's baseline.

MMDET3D_ENV := .work/mmdet3d

$(MMDET3D_ENV)/installed: tools/make/kitti.txt | install
	$(VENV)/bin/python -m venv --clear $(MMDET3D_ENV)
	$(MMDET3D_ENV)/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

.PHONY: test-kitti benchmark-kitti
test-kitti: install $(MMDET3D_ENV)/installed
	$(VENV)/bin/python -m pytest -m reference tests/protocols/kitti/test_official.py

benchmark-kitti: install $(MMDET3D_ENV)/installed
	$(VENV)/bin/python -m tools.timing.kitti

# The bridge, installed from its wheel where its users work: on Python 3.8 with NumPy alone, and
# beside the real mmdet3d on the CPU. Needs micromamba and git on PATH.
PYTHON38 := .work/python38
FRAMEWORKS := .work/frameworks
BRIDGE_DIST := .work/bridge-dist
CONDA_CREATE = micromamba create --yes --quiet --override-channels --channel conda-forge \
	--prefix $(abspath $(@D))
WITH_HIGHBEAM := HIGHBEAM_COMMAND="$(CURDIR)/$(VENV)/bin/highbeam"
BRIDGE_TESTS := -m pytest -q -c /dev/null --rootdir . --confcutdir tests/bridge -p no:cacheprovider

$(PYTHON38)/ready:
	rm -rf $(PYTHON38)
	$(CONDA_CREATE) python=3.8.20 numpy=1.23.5 pip=24.3.1 pytest=8.3.4
	touch $@

$(FRAMEWORKS)/ready: tools/make/bridge.txt
	rm -rf $(FRAMEWORKS)
	$(CONDA_CREATE) python=3.10.22 numpy=1.26.4 pip=26.2.1 'pytorch=2.1.2=cpu*' \
		'torchvision=0.16.1=cpu*' 'mmcv=2.1.0=cpu*' mmengine=0.10.7
	$(FRAMEWORKS)/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# The oldest releases that the metrics support, which one test puts first on its path.
$(FRAMEWORKS)/oldest: $(FRAMEWORKS)/ready
	$(FRAMEWORKS)/bin/python -m pip install --quiet --no-deps --no-compile --upgrade --target $@ \
		mmdet3d==1.1.0 mmengine==0.7.1
	touch $@

.PHONY: bridge test-bridge
bridge: install $(PYTHON38)/ready $(FRAMEWORKS)/oldest
	rm -rf $(BRIDGE_DIST)
	$(VENV)/bin/python -m build --quiet --outdir $(BRIDGE_DIST) bridge
	$(PYTHON38)/bin/python -m pip install -q --no-deps --force-reinstall $(BRIDGE_DIST)/*.whl
	$(FRAMEWORKS)/bin/python -m pip install -q --no-deps --force-reinstall $(BRIDGE_DIST)/*.whl

test-bridge: bridge
	$(WITH_HIGHBEAM) $(PYTHON38)/bin/python $(BRIDGE_TESTS) tests/bridge --ignore tests/bridge/real_mmdet3d
	$(WITH_HIGHBEAM) $(FRAMEWORKS)/bin/python $(BRIDGE_TESTS) tests/bridge/real_mmdet3d

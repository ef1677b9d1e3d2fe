# Tests of object storage and Dataflow, against servers on loopback. Needs micromamba on PATH.
CLOUD := .work/cloud-venv
PINNED_BEAM := $(shell grep '^apache-beam==' constraints.txt)
CLOUD_TESTS := $(CLOUD)/bin/pytest -m cluster

$(CLOUD)/ready: tools/make/cloud.txt | install
	rm -rf $(CLOUD)
	$(VENV)/bin/python -m venv $(CLOUD)
	$(CLOUD)/bin/pip install --quiet --requirement tools/make/cloud.txt
	touch $@

.work/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix .work/seaweedfs --channel conda-forge seaweedfs=4.18

.PHONY: cloud seaweedfs test-s3 test-dataflow
seaweedfs: .work/seaweedfs/bin/weed

cloud: $(CLOUD)/ready dist
	$(CLOUD)/bin/pip install --quiet --force-reinstall --no-deps $(DIST)/*.whl
	$(CLOUD)/bin/pip install --quiet --no-compile "$$(echo $(DIST)/*.whl)[aws,gcp]" $(PINNED_BEAM)

test-s3: seaweedfs cloud
	$(CLOUD_TESTS) tests/cluster/test_s3.py tests/cluster/test_nightly_in_a_bucket.py

test-dataflow: cloud
	$(CLOUD_TESTS) tests/cluster/test_dataflow.py

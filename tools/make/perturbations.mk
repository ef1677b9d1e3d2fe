# The perturbations' tests on Python 3.7, which CARLA agents run, with nothing but that folder.

OLD_PYTHON := .work/python37

.PHONY: test-perturbations
test-perturbations: $(OLD_PYTHON)/bin/pytest
	rm -rf $(OLD_PYTHON)/copy
	mkdir -p $(OLD_PYTHON)/copy/highbeam
	cp -R src/highbeam/perturbations $(OLD_PYTHON)/copy/highbeam/
	PYTHONPATH=$(OLD_PYTHON)/copy $(OLD_PYTHON)/bin/pytest -q -c /dev/null --rootdir . \
		--noconftest -p no:cacheprovider tests/perturbations

$(OLD_PYTHON)/bin/pytest: tools/make/perturbations.txt
	micromamba create -q -y -p $(abspath $(OLD_PYTHON)) -c conda-forge --file $<
	touch $@

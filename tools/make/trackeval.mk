# TrackEval, as the reference for `tracks` and `kitti-tracking`, and motrics as a peer in timings.

TRACKEVAL_ENV := .work/trackeval

$(TRACKEVAL_ENV)/installed: tools/make/trackeval.txt | install
	$(VENV)/bin/python -m venv --clear $(TRACKEVAL_ENV)
	$(TRACKEVAL_ENV)/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

.PHONY: test-trackeval benchmark-kitti-tracking
test-trackeval: install $(TRACKEVAL_ENV)/installed
	$(VENV)/bin/python -m pytest -m reference tests/tracking/test_trackeval.py

benchmark-kitti-tracking: install $(TRACKEVAL_ENV)/installed
	$(VENV)/bin/python -m tools.timing.kitti_tracking

# Times this code beside the last release, which gets an environment of its own.
.PHONY: benchmark benchmark-releases
RELEASE := af88401

.work/$(RELEASE)/ready:
	mkdir -p $(@D)/source
	git archive $(RELEASE) | tar -x -C $(@D)/source
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -c $(@D)/source/constraints.txt $(@D)/source
	touch $@

benchmark-releases: install .work/$(RELEASE)/ready
	$(VENV)/bin/python -m tools.timing.releases .work/$(RELEASE)/bin/python $(FLAGS)

# One after the other, whatever --jobs says.
benchmark:
	$(MAKE) benchmark-releases
	$(MAKE) benchmark-nuscenes FLAGS="--repeats 1 --tenfold"

# Times this code beside the first release, which gets an environment of its own.
.PHONY: benchmark-releases
FIRST_RELEASE := 1ad0eb0

.work/first-release/ready:
	mkdir -p $(@D)/source
	git archive $(FIRST_RELEASE) | tar -x -C $(@D)/source
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -c $(@D)/source/constraints.txt $(@D)/source
	touch $@

benchmark-releases: install .work/first-release/ready
	$(VENV)/bin/python -m tools.timing.releases .work/first-release/bin/python $(FLAGS)

# Checks each schedule with its own validator. Needs micromamba and systemd-analyze on PATH.
SCHEDULES := runner_configs/schedules
VALIDATORS := .work/schedules

$(VALIDATORS)/ready: tools/make/schedules.mk tools/make/schedules.txt | install
	rm -rf $(VALIDATORS)
	micromamba create --quiet --yes --prefix $(VALIDATORS)/conda --channel conda-forge \
		actionlint=1.7.12 shellcheck=0.11.0
	$(VENV)/bin/python -m venv $(VALIDATORS)/python
	$(VALIDATORS)/python/bin/pip install --quiet --no-compile --requirement tools/make/schedules.txt
	touch $@

.PHONY: test-schedules
test-schedules: $(VALIDATORS)/ready
# systemd-analyze only warns of a key or a value that it cannot read, so any such line is a failure.
	said=$$(systemd-analyze verify $(SCHEDULES)/highbeam-nightly.* 2>&1) \
		&& ! echo "$$said" | grep highbeam-nightly || { echo "$$said"; exit 1; }
	$(VALIDATORS)/python/bin/kubernetes-validate --strict $(SCHEDULES)/kubernetes-cronjob.yaml
	$(VALIDATORS)/conda/bin/actionlint -shellcheck $(VALIDATORS)/conda/bin/shellcheck \
		$(SCHEDULES)/github-workflow.yaml

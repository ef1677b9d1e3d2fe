# Runs the benchmarks on a standalone Flink cluster on loopback. Needs Java 17 and Maven.
# The cluster's wheels pin another Beam, so they go into a folder of their own.
FLINK := .work/flink
JOB_SERVER_POM := runner_configs/flink_job_server/pom.xml

$(FLINK)/ready: make/flink.txt $(JOB_SERVER_POM) | install
	rm -rf $(FLINK)
	$(VENV)/bin/pip install --quiet --no-deps --target $(FLINK)/wheels --requirement make/flink.txt
	mvn --quiet --batch-mode --file $(JOB_SERVER_POM) package -Doutput="$(CURDIR)/$(FLINK)/maven"
	mv $(FLINK)/maven/job-server.jar $(FLINK)/wheels/pyflink/lib/
	touch $@

.PHONY: flink test-flink
flink: $(FLINK)/ready
test-flink: flink seaweedfs cloud
	$(CLOUD)/bin/python -m tests.cluster.loopback $(CLOUD_TESTS) tests/cluster/test_flink.py

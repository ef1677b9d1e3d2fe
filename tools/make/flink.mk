# Runs the benchmarks on a standalone Flink cluster on loopback. Needs Java 17 and Maven.
# The cluster's wheels pin another Beam, so they go into a folder of their own.
FLINK := .work/flink
JOB_SERVER_POM := runner_configs/flink_job_server/pom.xml
# Python's Beam must be the job server's, which is the oldest that highbeam supports.
JOB_SERVER_BEAM := $(shell sed -n 's|.*<beam.version>\(.*\)</.*|\1|p' $(JOB_SERVER_POM))

$(FLINK)/ready: tools/make/flink.txt $(JOB_SERVER_POM) | install
	rm -rf $(FLINK)
	$(VENV)/bin/pip install --quiet --no-deps --target $(FLINK)/wheels --requirement tools/make/flink.txt
	mvn --quiet --batch-mode --file $(JOB_SERVER_POM) package -Doutput="$(CURDIR)/$(FLINK)/maven"
	mv $(FLINK)/maven/job-server.jar $(FLINK)/wheels/pyflink/lib/
	touch $@

.PHONY: flink test-flink
flink: $(FLINK)/ready
# It changes the Beam of the environment that it shares, so it waits for the other tests there.
test-flink: flink seaweedfs cloud | $(filter test-s3 test-dataflow,$(MAKECMDGOALS))
	$(CLOUD)/bin/pip install --quiet --no-compile "apache-beam[aws,gcp]==$(JOB_SERVER_BEAM)"
	$(CLOUD)/bin/python -m tests.cluster.loopback $(CLOUD_TESTS) tests/cluster/test_flink.py

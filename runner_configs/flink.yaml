# An Apache Flink cluster. Every key is a Beam option, and flags after -- override it.
runner: FlinkRunner

# The job manager's REST address. Flink's version is read from there.
flink_master: localhost:8081

# All the cluster's slots, unless this is set.
# parallelism: 16

# Beam downloads its job server from Maven Central, unless this names a copy.
# flink_job_server_jar: /opt/beam/job-server.jar

# Python runs in a worker pool beside each task manager, with highbeam installed.
# For Docker on the task managers instead: DOCKER, and the image's name.
environment_type: EXTERNAL
environment_config: localhost:50000

# Keeps a worker between stages, which would otherwise each import Beam anew. It takes effect
# where the job server's jar is in Flink's lib/, with `classloader.resolve-order: parent-first`.
environment_cache_millis: 60000

# Stages hand over through Flink's disks, so a job can go on with fewer slots than it began with.
execution_mode_for_batch: BATCH_FORCED

# How often a job restarts after losing a task manager, and how many milliseconds it waits first.
# Flink 1 ignores these two for a batch job: there, set `restart-strategy.type` on the cluster.
number_of_execution_retries: 3
execution_retry_delay: 5000

# Beam would stage the launcher's list of packages, which needs a disk that the cluster shares.
experiments: [disable_logging_submission_environment]

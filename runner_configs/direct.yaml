# This machine, and the default. Every key is a Beam option, and flags after -- override it.

# Beam's local engine. DirectRunner means the same here.
runner: FnApiRunner

# highbeam picks the number of worker processes from the cores and the size of the inputs.
# To choose it yourself:
# direct_num_workers: 4
# direct_running_mode: multi_processing

# For an S3-compatible server. Credentials belong in the environment.
# s3_endpoint_url: http://localhost:8333

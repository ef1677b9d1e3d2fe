# This machine, and the default. Every key is a Beam option, and flags after -- override it.

# Beam's local engine. DirectRunner means the same here.
runner: FnApiRunner

# A large run has a worker process for each core that it may use. To choose their number:
# direct_num_workers: 4

# For an S3-compatible server. Credentials belong in the environment.
# s3_endpoint_url: http://localhost:8333

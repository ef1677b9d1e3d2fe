# Google Cloud Dataflow. Every key is a Beam option, and flags after -- override it.
runner: DataflowRunner

# Required. Give them after --, or in your own copy of this file.
project:
region:
temp_location: # gs://BUCKET/FOLDER

# Beam starts a Python process for each core, and a shard needs about 1 GB.
machine_type: n2-standard-4
max_num_workers: 16

# The graph uses nothing from the launcher's __main__.
no_save_main_session: true

# highbeam sends its installed self to the workers, which fetch its dependencies as they start.
# They start sooner, and need no internet, from an image built with the Dockerfile beside this file:
# sdk_container_image: REGION-docker.pkg.dev/PROJECT/REPOSITORY/highbeam:0.1.0

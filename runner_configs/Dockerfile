# Build from the root of the repository:
#   docker build -f runner_configs/Dockerfile --target worker -t IMAGE .
#
# worker     Beam's worker, for Dataflow's --sdk_container_image or, with --worker_pool, for Flink.
#            It has the `highbeam` command too.
# launcher   The Flex Template's launcher.
#
# Whatever submits a job must have the same Python, Beam and highbeam as the workers.
# The default is the Beam of constraints.txt.
ARG BEAM_VERSION=2.78.0

FROM apache/beam_python3.11_sdk:${BEAM_VERSION} AS beam
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base:latest AS flex

FROM python:3.11-slim AS worker
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
RUN --mount=type=bind,target=/src,rw \
    pip install --no-cache-dir "apache-beam==${BEAM_VERSION}" "/src[aws,gcp]"
# Beam starts a process for each core, so each gets one thread. These are set for Beam's workers
# alone, since ENV would also hold the `highbeam` command in this image to one thread.
ENTRYPOINT ["env", "POLARS_MAX_THREADS=1", "OPENBLAS_NUM_THREADS=1", "/opt/apache/beam/boot"]

FROM worker AS launcher
COPY --from=flex /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher
COPY runner_configs/flex_template.py /template/flex_template.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/flex_template.py
ENTRYPOINT ["/opt/google/dataflow/python_template_launcher"]

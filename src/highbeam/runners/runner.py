"""Where a graph runs."""

import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from highbeam.driver.workflow import Workflow
from highbeam.runners import dataflow, flink
from highbeam.runners.beam_internals import build_without_ipython
from highbeam.runners.local import local_workers, run_locally
from highbeam.runners.options import Options, as_flags, read_options, secrets, submit, value_of
from highbeam.runners.quiet import import_beam, quiet_libraries
from highbeam.schemas.errors import InputError, RunError, suggest
from highbeam.storage import buckets
from highbeam.storage.files import File

# DirectRunner would first try to download Prism, and then fall back on FnApiRunner.
_LOCAL = ("fnapi", "direct", "switchingdirect")
# How the names start of the options that are for the storage, alone or as well as for the runner.
_STORAGE_ONLY = ("s3_", "aws_", "azure_", "blob_service_", "hdfs_")
_STORAGE_TOO = ("project", "no_auth", "impersonate_service_account", "gcp_oauth_scopes", "gcs_")


@dataclass(frozen=True)
class Runner:
    """A Beam runner by its short name, such as `flink`, and its options."""

    name: str = "fnapi"
    options: Options = field(default_factory=dict, repr=False)
    secrets: Sequence[str] = field(default=(), repr=False)

    @property
    def local(self) -> bool:
        return self.name in _LOCAL

    @property
    def dry_run(self) -> bool:
        """Whether the job is only built, without reading or writing anything."""
        return self.name == "dataflow" and "dry_run" in self.options

    @property
    def waits(self) -> bool:
        """Whether the job has ended when `run` returns."""
        leaves = {"no_wait_until_finish", "template_location"}
        return self.local or not (self.dry_run or leaves & self.options.keys())

    def require_visible(self, paths: Iterable[str]) -> None:
        """Refuses paths that the workers cannot have."""
        if self.name == "dataflow":
            dataflow.require_buckets(paths)

    def run(self, workflow: Workflow, inputs: Sequence[File] = ()) -> None:
        """Runs the workflow as a Beam pipeline. The `inputs` tell how much work it is."""
        with ExitStack() as stack:
            if self.local:
                stack.enter_context(local_workers(workflow.staging.run_id, inputs, self.options))
            stack.enter_context(quiet_libraries())
            from highbeam.transforms.stages import RunWorkflow

            self._run(partial(build_without_ipython, lambda begin: begin | RunWorkflow(workflow)))

    def _run(self, build: Callable[[Any], None]) -> None:
        if self.local:
            run_locally(build, self.options)
            return
        _require_job_server(value_of(self.options, "job_endpoint"))
        if self.name == "flink":
            flink.run_on_flink(build, self.options, wait=self.waits)
        elif self.name == "dataflow":
            dataflow.run_on_dataflow(build, self.options, wait=self.waits)
        else:
            result = submit(build, self.name, self.options)
            if self.waits:
                result.wait_until_finish()

    def redact(self, message: str) -> str:
        for secret in self.secrets:
            message = message.replace(secret, "***")
        return message


def load_runner(config: str | None, flags: Sequence[str]) -> Runner:
    """The runner that a configuration and flags describe.

    Their storage flags hold for this process from now on, and reach the workers with the graph.
    """
    options = read_options(config, flags)
    name = _short_name(value_of(options, "runner") or "FnApiRunner")
    passed_on = {
        option: values
        for option, values in options.items()
        if option != "runner" and not option.startswith(_STORAGE_ONLY)
    }
    if name == "flink":
        flink.check_options(passed_on)
    elif name == "dataflow":
        passed_on = dataflow.check_options(passed_on)
    storage = _STORAGE_ONLY + _STORAGE_TOO
    buckets.configure(as_flags({key: options[key] for key in options if key.startswith(storage)}))
    return Runner(name, passed_on, secrets(options))


def _require_job_server(endpoint: str | None) -> None:
    """Beam would wait five minutes for one that is not there."""
    host, _, port = (endpoint or "").rpartition(":")
    if port.isdecimal():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise RunError(f"Cannot reach a job server at {endpoint}: {error}.") from None


def _short_name(runner: str) -> str:
    name = runner.lower().removesuffix("runner")
    if name in _LOCAL:
        return name
    known = import_beam().options.pipeline_options.StandardOptions.KNOWN_RUNNER_NAMES
    if name not in (each.lower().removesuffix("runner") for each in known):
        raise InputError(f"Unknown runner {runner!r}. {suggest(runner, known)}")
    return name

"""Jobs on Flink, submitted through Beam's job server."""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from highbeam.runners.options import Options, require, submit, value_of
from highbeam.runners.quiet import import_beam
from highbeam.schemas.errors import InputError, RunError

_SECONDS_TO_ANSWER = 10
# Beam's names for a cluster that the job server finds, or starts inside itself.
_NO_ADDRESS = ("[auto]", "[local]")
# Flink serialises the job by reflection, which Java 17 forbids unless told otherwise.
_JVM_FLAGS = [
    f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "nio", "util")
]


@dataclass(frozen=True)
class _Cluster:
    """A job manager's REST interface."""

    master: str

    def ask(self, path: str, method: str = "GET") -> Any:
        import requests

        base = self.master if "://" in self.master else f"http://{self.master}"
        try:
            response = requests.request(method, f"{base}/v1/{path}", timeout=_SECONDS_TO_ANSWER)
            response.raise_for_status()
            return response.json()
        except requests.RequestException as error:
            raise RunError(
                f"Cannot reach a Flink cluster at {self.master.rpartition('@')[2]} "
                f"({type(error).__name__}). Start it, or give its REST address as --flink_master."
            ) from None

    def restarts_jobs(self) -> bool:
        return any(
            setting["key"] in ("restart-strategy", "restart-strategy.type")
            and setting["value"] not in ("none", "off", "disable")
            for setting in self.ask("jobmanager/config")
        )

    def jobs(self, name: str) -> list[str]:
        return [job["jid"] for job in self.ask("jobs/overview")["jobs"] if job["name"] == name]

    def cancel(self, name: str) -> None:
        for job in self.jobs(name):
            self.ask(f"jobs/{job}?mode=cancel", "PATCH")


def check_options(options: Options) -> None:
    require(options, ["flink_master"], "Flink")
    jar = value_of(options, "flink_job_server_jar")
    if jar and "://" not in jar and not os.path.isfile(jar):
        raise InputError(f"--flink_job_server_jar={jar}: no such file.")


def run_on_flink(build: Callable[[Any], None], options: Options, *, wait: bool) -> None:
    # The launcher can find its job again only by name, so that must be unique.
    name = f"{value_of(options, 'job_name') or 'highbeam'}-{uuid.uuid4().hex[:8]}"
    master = str(value_of(options, "flink_master"))
    cluster = None if master in _NO_ADDRESS else _Cluster(master)
    options = (_fit(cluster, options) if cluster else options) | {"job_name": [name]}
    options["job_server_jvm_properties"] = [
        *_JVM_FLAGS,
        *options.get("job_server_jvm_properties", ()),
    ]
    try:
        with _flink_runner() as runner:
            result = submit(build, runner, options)
            if wait or not (cluster and _accepted(cluster, name, result)):
                result.wait_until_finish()
    except KeyboardInterrupt:
        if cluster:
            with suppress(RunError):
                cluster.cancel(name)
        raise


def _fit(cluster: _Cluster, options: Options) -> Options:
    """Adds the cluster's own version, and a parallelism that uses all its slots."""
    overview = cluster.ask("overview")
    if not isinstance(overview, dict) or "flink-version" not in overview:
        raise RunError("What answers at --flink_master is not a Flink job manager.")
    minor = ".".join(overview["flink-version"].split(".")[:2])
    supported = import_beam().options.pipeline_options.FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS
    if minor not in supported:
        raise InputError(
            f"The cluster runs Flink {minor}, and this Beam supports {', '.join(supported)}."
        )
    if (stated := value_of(options, "flink_version")) not in (None, minor):
        raise InputError(f"--flink_version is {stated}, but the cluster runs Flink {minor}.")
    if not overview["slots-total"] and "parallelism" not in options:
        raise RunError(
            "The Flink cluster has no task managers. If it starts them on demand, "
            "say how many slots to ask for with --parallelism."
        )
    if minor.startswith("1.") and not cluster.restarts_jobs():
        # On Flink 1, Beam applies --number_of_execution_retries to streaming jobs only.
        print(
            "Warning: this job will fail if it loses a task manager. "
            "Set restart-strategy.type in the Flink cluster's configuration.",
            file=sys.stderr,
        )
    return {"flink_version": [minor], "parallelism": [str(overview["slots-total"])], **options}


def _accepted(cluster: _Cluster, name: str, result: Any) -> bool:
    """Waits until the job server, which ends with the launcher, has handed the job over."""
    while not cluster.jobs(name):
        if result.state in ("DONE", "FAILED", "CANCELLED"):
            return False
        time.sleep(0.5)
    return True


@contextmanager
def _flink_runner() -> Iterator[Any]:
    """Beam's runner, with a job server that ends with the block and not with the interpreter."""
    from apache_beam.runners.portability import flink_runner

    started = []

    class JobServer(flink_runner.FlinkJarJobServer):
        def subprocess_cmd_and_endpoint(self) -> tuple[list[str], str]:
            command, endpoint = super().subprocess_cmd_and_endpoint()
            started.append(self)
            # Where Linux can see to it, the server also ends with a launcher that is killed.
            tether = ["setpriv", "--pdeathsig=KILL"] if shutil.which("setpriv") else []
            return [*tether, *command], endpoint

    class FlinkRunner(flink_runner.FlinkRunner):
        def default_job_server(self, options: Any) -> Any:
            chosen = options.get_all_options()
            if chosen["flink_submit_uber_jar"]:
                return super().default_job_server(options)
            if not shutil.which(java := chosen["job_server_java_launcher"]):
                raise InputError(f"Submitting to Flink needs Java, and {java!r} was not found.")
            server = JobServer(options)
            _fetch_jar(server, chosen["jar_cache_dir"])
            return server

    try:
        yield FlinkRunner()
    finally:
        for server in started:
            server.stop()


def _fetch_jar(server: Any, cache: str | None) -> None:
    try:
        server.local_jar(server.path_to_jar(), cache)
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"Cannot get Beam's job server for Flink: {error}. "
            "Download or build it, and pass it as --flink_job_server_jar."
        ) from None

"""A standalone Flink cluster on loopback: a job manager, two task managers and a worker pool."""

import itertools
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import requests
import yaml

from tests.cluster.servers import LOOPBACK, WORK, Servers, free_ports, installed, listens
from tests.plugins import install_plugins

HOME = WORK / "flink" / "wheels" / "pyflink"
JOB_SERVER = HOME / "lib" / "job-server.jar"
TASK_MANAGERS = 2

_OPENED = ("lang", "nio", "util", "util.concurrent", "util.concurrent.atomic", "io", "net", "time")
# Jobs here are short, and the cores are for Python.
_QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


class Flink:
    def __init__(self, servers):
        self.servers = servers
        self._rest, self._rpc, self._pool = free_ports(3)
        (packages := servers.folder / "plugins").mkdir(parents=True, exist_ok=True)
        self.packages = install_plugins(packages)
        """What the workers have installed beside highbeam."""
        self._numbers = itertools.count(1)

    @property
    def flags(self):
        """What `--runner-config flink` needs to use this cluster."""
        return [
            f"--flink_master={LOOPBACK}:{self._rest}",
            f"--flink_job_server_jar={JOB_SERVER}",
            f"--environment_config={LOOPBACK}:{self._pool}",
            *(f"--job_server_jvm_properties={flag}" for flag in _QUICK_JVM),
        ]

    @property
    def task_managers(self):
        return [name for name in self.servers.running if name.startswith("taskmanager")]

    def start(self):
        installed(JOB_SERVER, "flink")
        (conf := self.servers.folder / "conf").mkdir(exist_ok=True)
        shutil.copy(installed(HOME, "flink") / "conf" / "log4j-console.properties", conf)
        (conf / "config.yaml").write_text(yaml.safe_dump(self._configuration()))
        self.servers.start(
            "workers",
            [
                sys.executable,
                Path(__file__).with_name("worker_pool.py"),
                f"{LOOPBACK}:{self._pool}",
            ],
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            POLARS_MAX_THREADS="1",
            PYTHONPATH=str(self.packages),
        )
        self._start("jobmanager", "jobmanager.sh")
        self.fill()

    def fill(self):
        """Starts the task managers that are missing, and waits until all have joined."""
        while len(self.task_managers) < TASK_MANAGERS:
            name = f"taskmanager-{next(self._numbers)}"
            self._start(name, "taskmanager.sh", f"-Dtaskmanager.resource-id={name}")
        self.servers.wait_for(lambda: listens(self._rest) and listens(self._pool))
        self.servers.wait_for(lambda: self._joined() == set(self.task_managers))

    def ask(self, path):
        return requests.get(f"http://{LOOPBACK}:{self._rest}/v1/{path}", timeout=60).json()

    def last_job(self):
        job = max(self.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])
        return self.ask(f"jobs/{job['jid']}")

    def shards_matched(self, job):
        """By task manager. Each matches the shards that its part of the shuffle hands on."""
        shuffle = "GroupReduce (GroupReduce at highbeam/match shards/GroupByKey)"
        (vertex,) = (each for each in job["vertices"] if each["name"] == shuffle)
        subtasks = self.ask(f"jobs/{job['jid']}/vertices/{vertex['id']}")["subtasks"]
        return {each["taskmanager-id"]: each["metrics"]["write-records"] for each in subtasks}

    def _joined(self):
        return {each["id"] for each in self.ask("taskmanagers").get("taskmanagers", ())}

    def _start(self, name, script, *arguments):
        folder = str(self.servers.folder)
        self.servers.start(
            name,
            [HOME / "bin" / script, "start-foreground", *arguments],
            FLINK_CONF_DIR=f"{folder}/conf",
            FLINK_LOG_DIR=f"{folder}/log",
            FLINK_PID_DIR=folder,
        )

    def _configuration(self):
        hosts = (
            "jobmanager.rpc.address",
            "jobmanager.bind-host",
            "rest.address",
            "rest.bind-address",
            "taskmanager.host",
            "taskmanager.bind-host",
        )
        opens = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED]
        return dict.fromkeys(hosts, LOOPBACK) | {
            "rest.port": self._rest,
            "jobmanager.rpc.port": self._rpc,
            "jobmanager.memory.process.size": "1200m",
            "taskmanager.memory.process.size": "2g",
            "taskmanager.memory.jvm-metaspace.size": "512m",
            "taskmanager.numberOfTaskSlots": 1,
            # Beam keeps a Python worker between stages only if its classes come from lib/.
            "classloader.resolve-order": "parent-first",
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 6,
            "restart-strategy.fixed-delay.delay": "2s",
            "heartbeat.interval": "2s",
            "io.tmp.dirs": str(self.servers.folder),
            "web.tmpdir": str(self.servers.folder),
            "env.java.opts.all": " ".join([*opens, *_QUICK_JVM]),
        }


@contextmanager
def flink_cluster(folder):
    with Servers(folder) as servers:
        cluster = Flink(servers)
        cluster.start()
        yield cluster

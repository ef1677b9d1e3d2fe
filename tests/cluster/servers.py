"""Servers on loopback that end with the test that started them."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

WORK = Path(__file__).parents[2] / ".work"
LOOPBACK = "127.0.0.1"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
# A server then ends also when the tests are killed.
_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"] if shutil.which("setpriv") else []


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def installed(path, target):
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make {target}`")
    return path


class Servers:
    """Process groups, each with a log in `folder`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.running = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.running):
            self.kill(name)

    def start(self, name, command, **environment):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                [*_WITH_PARENT, *map(str, command)],
                cwd=self.folder,
                env=os.environ | NO_METADATA | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self, name):
        process = self.running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def wait_for(self, condition, seconds=300):
        """Fails at once, with its log, if a server ends first."""
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            for name, process in self.running.items():
                if process.poll() is not None:
                    log = (self.folder / f"{name}.log").read_text()
                    raise RuntimeError(f"{name} ended:\n{log[-3000:]}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"still waiting after {seconds} s: see {self.folder}")
            time.sleep(0.05)
        return found

    def logs(self):
        return "".join(log.read_text() for log in self.folder.rglob("*.log") if log.is_file())

    def addresses(self):
        """Every address on which these servers listen."""
        roots = [psutil.Process(process.pid) for process in self.running.values()]
        found = set()
        for process in (each for root in roots for each in [root, *root.children(recursive=True)]):
            with suppress(psutil.NoSuchProcess):
                found |= {
                    each.laddr.ip.removeprefix("::ffff:")
                    for each in process.net_connections()
                    if each.status == psutil.CONN_LISTEN
                }
        return found

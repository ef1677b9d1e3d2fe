"""A head start for Great Expectations in a local run.

Importing it takes about as long as scoring a million boxes, and the checks come last. So a local
run has a process that imports it meanwhile, and then validates the suites for the graph's step.
"""

import gc
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Client, Listener
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from highbeam.transforms import expectations
from highbeam.transforms.processes import child_process

_ADDRESS = "HIGHBEAM_EXPECTATIONS_SOCKET"
_UNUSED = ("altair", "scipy.stats")
"""A third of the import goes to these, for expectations that highbeam has no use for."""


@contextmanager
def warming_up() -> Iterator[None]:
    """Serves `validate` for this process and those that it starts, through a private socket."""
    with TemporaryDirectory(prefix="highbeam-", ignore_cleanup_errors=True) as folder:
        address = os.path.join(folder, "socket")
        with child_process(__name__, address, environment={"OPENBLAS_NUM_THREADS": "1"}):
            os.environ[_ADDRESS] = address
            try:
                yield
            finally:
                os.environ.pop(_ADDRESS, None)


def validate(columns: Sequence[expectations.Column]) -> list[bool]:
    """`expectations.validate`, in the warm process if there is one, and otherwise here."""
    if address := os.environ.get(_ADDRESS):
        with suppress(OSError, EOFError), Client(address, "AF_UNIX") as server:
            server.send(columns)
            return list(server.recv())
    return expectations.validate(columns)


class _Deferred(ModuleType):
    """Stands in for a module, and imports it only if something of it is used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def _serve(address: str) -> None:
    def end_with_the_launcher() -> None:
        sys.stdin.buffer.read()
        shutil.rmtree(os.path.dirname(address), ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_the_launcher, daemon=True).start()
    with Listener(address, "AF_UNIX") as listener:
        gc.disable()
        sys.modules.update({name: _Deferred(name) for name in _UNUSED})
        import_module("great_expectations")
        while True:
            with listener.accept() as client:
                client.send(expectations.validate(client.recv()))


if __name__ == "__main__":
    _serve(sys.argv[1])

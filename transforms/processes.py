"""Child processes that never outlive the launcher."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress


@contextmanager
def child_process(
    module: str, *arguments: str, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs `module` as the leader of a process group, which is killed on the way out.

    The module must end its group when its standard input closes, as it does if the launcher is
    killed. It sees the launcher's import path, and `environment` unless the user has set the same.
    """
    noise = None if os.environ.get("HIGHBEAM_DEBUG") else subprocess.DEVNULL
    import_path = os.pathsep.join(map(os.path.abspath, sys.path))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        env={**environment, **os.environ, "PYTHONPATH": import_path},
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=noise,
        start_new_session=True,
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)

"""A network with only loopback in it: `python -m tests.cluster.loopback COMMAND...`.

Beam's Java servers listen on every interface, and have no setting for it.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

_INSIDE = "HIGHBEAM_LOOPBACK_ONLY"
_UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def confine():
    """Starts this program anew in a network namespace of its own, where Linux allows that."""
    if os.environ.get(_INSIDE):
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    elif shutil.which("unshare") and not subprocess.run([*_UNSHARE, "true"]).returncode:
        command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, os.environ | {_INSIDE: "1"})
    else:
        print("No network namespace: Beam's ports are open while a job runs.", file=sys.stderr)


if __name__ == "__main__":
    confine()
    os.execvp(sys.argv[1], sys.argv[1:])

"""What highbeam asks of a bucket, and what it says when the bucket refuses."""

import glob
import shutil
from collections.abc import Iterable
from importlib import import_module
from typing import Any, BinaryIO, NamedTuple, Protocol
from urllib.parse import urlsplit

from highbeam.schemas.errors import HighbeamError, InputError, RunError

PROBE_SECONDS = 5
"""Clients retry a dead endpoint for minutes, so a bucket is first asked one impatient question."""


class File(NamedTuple):
    path: str
    size: int
    modified: float
    """Seconds since the epoch."""
    version: str = ""
    """An object's ETag or generation, which changes whenever its content does."""
    gzip_encoded: bool = False
    """Whether an object is stored with `Content-Encoding: gzip`. A listing may not say."""


class Store(Protocol):
    """One bucket, which threads may share. A failure is the client's own exception."""

    def stat(self, path: str) -> File: ...

    def list(self, prefix: str) -> Iterable[File]: ...

    def read(self, file: File, start: int, stop: int) -> bytes:
        """At least one byte, all within the file. Fails if it no longer has that version."""

    def upload(self, content: BinaryIO, path: str) -> None: ...

    def copy(self, source: str, target: str) -> None: ...

    def delete(self, path: str) -> None: ...


class BeamStore:
    """Any other of Beam's file systems, such as HDFS."""

    def __init__(self, path: str, options: Any) -> None:
        from apache_beam.io.filesystems import FileSystem

        systems = {system.scheme(): system for system in FileSystem.get_all_subclasses()}
        if (scheme := path.partition("://")[0]) not in systems:
            raise InputError(
                f"{path}: Beam has no file system for {scheme}://. Use s3://, gs:// or a path."
            )
        self._system = systems[scheme](options)

    def stat(self, path: str) -> File:
        if not self._system.exists(path):
            raise FileNotFoundError(path)
        return File(path, self._system.size(path), self._system.last_updated(path))

    def list(self, prefix: str) -> Iterable[File]:
        found = self._system.match([f"{glob.escape(prefix)}**"])[0].metadata_list
        return (File(each.path, each.size_in_bytes, each.last_updated_in_seconds) for each in found)

    def read(self, file: File, start: int, stop: int) -> bytes:
        with self._system.open(file.path, compression_type="uncompressed") as stream:
            stream.seek(start)
            return bytes(stream.read(stop - start))

    def upload(self, content: BinaryIO, path: str) -> None:
        with self._system.create(path, compression_type="uncompressed") as stream:
            shutil.copyfileobj(content, stream)

    def copy(self, source: str, target: str) -> None:
        with self._system.open(source, compression_type="uncompressed") as content:
            self.upload(content, target)

    def delete(self, path: str) -> None:
        self._system.delete([self.stat(path).path])


def split(path: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def as_folder(path: str) -> str:
    """The prefix of the keys below `path`. A policy on `folder/*` requires the slash."""
    key = split(path)[1].rstrip("/")
    return f"{key}/" if key else ""


def require_extra(extra: str, module: str, user: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise InputError(
            f"{user} needs highbeam's {extra} extra, which is not installed. "
            f"Install highbeam again with it. In a clone: uv tool install --force '.[{extra}]'"
        ) from None


def refusal(path: str, status: int, reason: object) -> HighbeamError:
    """Why a bucket answered its first question with the HTTP `status`."""
    bucket, _ = split(path)
    if status == 404:
        return InputError(f"{path}: the bucket {bucket!r} does not exist.")
    if status in (400, 401, 403):
        return InputError(
            f"{path}: the credentials were refused ({reason}). "
            f"Check them, and that they may list the bucket {bucket!r}."
        )
    return RunError(f"{path}: the storage answered with an error ({reason}).")


def no_answer(path: str, endpoint: str, error: Exception) -> RunError:
    host = urlsplit(endpoint).netloc.rpartition("@")[2]
    return RunError(f"{path}: cannot reach the storage at {host} ({type(error).__name__}).")

"""Publishing a folder so that it is either whole or not there.

A folder is finished once its manifest exists. A run writes below `.highbeam/<run id>/`, and
publishes by storing the new manifest there first, as its commitment. Only then is anything of an
earlier result touched, and whoever finds a commitment carries it through. Nothing relies on an
atomic rename, so the same steps hold in a bucket.
"""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import filelock
import msgspec

from highbeam.schemas import run
from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import buckets, documents, files

_RESULTS = {run.MANIFEST: "a run", run.TRUTH_MANIFEST: "prepared truth"}
_RECORDS = re.compile(r"class=[^/]*/part-\d+\.parquet")


class _Listing(msgspec.Struct):
    """What every manifest holds."""

    run_id: str
    files: list[str]


@dataclass(frozen=True)
class Staging:
    """One run's way into the folder `output`, which `manifest` marks as finished."""

    output: str
    manifest: str = run.MANIFEST
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def staged(self, name: str) -> str:
        """Where the file that will be published as `name` is written."""
        return self.private("files", name)

    def private(self, *names: str) -> str:
        """A path that is never published."""
        return self._shared(self.run_id, *names)

    @property
    def finished(self) -> bool:
        """Whether the folder holds a result, of this run or an earlier one."""
        return files.is_file(self._manifest)

    @property
    def published(self) -> bool:
        content = _read_if_there(self._manifest)
        return content is not None and _listing(content, self._manifest).run_id == self.run_id

    @contextmanager
    def claim(self, *, overwrite: bool) -> Iterator[None]:
        """Takes the folder for this run, and clears what crashed runs left in it.

        Locally a second run is refused. A bucket has no locks, so there the later run takes over
        and the earlier one fails when it comes to publish.
        """
        with self._lock():
            self._require_no_other_result()
            # A first run that crashed while publishing was never seen, so it may simply run again.
            protected = self.finished or files.is_file(self._retired)
            self.recover()
            if self.finished and protected:
                documents.read(self._manifest, _Listing)
                if not overwrite:
                    raise InputError(
                        f"{self.output} already holds a finished result. "
                        "Pass --overwrite to replace it, or choose another --output."
                    )
            files.delete_folder(self._shared())
            files.write(self._shared("owner"), self.run_id.encode())
            yield

    def publish(self, manifest: object) -> None:
        """Makes the staged files that `manifest` lists the folder's result, and clears up.

        Safe to repeat, and for two attempts at once.
        """
        content = documents.encode(manifest)
        # Looked at first, since another attempt of this run may be publishing and clearing up.
        owned, staged = self._owner == self.run_id, self._staged_names(self.run_id)
        self.recover()
        if not self.published:
            if not owned:
                raise RunError(
                    f"Another run took over {self.output}, so this one published nothing."
                )
            if lost := set(msgspec.json.decode(content, type=_Listing).files) - staged:
                raise RunError(
                    f"{self.staged(min(lost))} is missing, so nothing was published. "
                    "The output must be in a bucket or on a disk that all workers share."
                )
            files.write(self._shared(self.manifest), content)
            self.recover()
        self.discard()

    def recover(self) -> None:
        """Carries through a publication that was committed. Several callers may do so at once."""
        commitment = self._shared(self.manifest)
        if (content := _read_if_there(commitment)) is None:
            return
        new = _listing(content, commitment)
        if (old := _read_if_there(self._manifest)) is None or (
            _listing(old, self._manifest).run_id != new.run_id
        ):
            self._retire(old, keep=set(new.files))
            names = self._staged_names(new.run_id).intersection(new.files)
            buckets.for_each(partial(self._move_in, new.run_id), names)
            files.write(self._manifest, content)
        files.delete(commitment)

    def discard(self) -> None:
        """Removes what this run staged, unless it is part of a commitment."""
        if not files.is_file(self._shared(self.manifest)):
            taken_over = self._owner not in (self.run_id, None)
            files.delete_folder(self.private() if taken_over else self._shared())

    def _require_no_other_result(self) -> None:
        """Each kind of result has files of the same names as another's."""
        for name, kind in _RESULTS.items():
            if name != self.manifest and documents.is_manifest(files.join(self.output, name)):
                raise InputError(f"{self.output} holds {kind}. Choose another --output.")

    def _staged_names(self, run_id: str) -> set[str]:
        return _names_below(self._shared(run_id, "files"))

    def _move_in(self, run_id: str, name: str) -> None:
        target = files.join(self.output, name)
        try:
            files.move(self._shared(run_id, "files", name), target)
        except FileNotFoundError:
            if not files.is_file(target):  # Otherwise another caller moved it.
                raise

    def _retire(self, manifest: bytes | None, keep: set[str]) -> None:
        """Removes the earlier manifest, and those of highbeam's files that `keep` does not list."""
        if manifest is not None:
            files.write(self._retired, manifest)
            files.delete(self._manifest)
        names = {run.BLOCKED_QUALITY}
        if earlier := _read_if_there(self._retired):
            names.update(_listing(earlier, self._retired).files)
        records = _names_below(files.join(self.output, run.MATCHES))
        names.update(f"{run.MATCHES}/{name}" for name in records if _RECORDS.fullmatch(name))
        for name in names - keep:
            if ".." not in name.split("/"):
                files.delete(path := files.join(self.output, name))
                if "/" in name:
                    files.delete_if_empty(path.rpartition("/")[0])

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with ExitStack() as held:
            if not files.is_remote(self.output):
                try:
                    Path(self.output).mkdir(parents=True, exist_ok=True)
                    held.enter_context(filelock.FileLock(self._shared() + ".lock", timeout=0))
                except filelock.Timeout:
                    raise InputError(f"Another run is writing to {self.output}.") from None
                except (FileExistsError, NotADirectoryError, PermissionError) as error:
                    raise InputError(f"Cannot write to {self.output}: {error.strerror}.") from None
            yield

    @property
    def _owner(self) -> str | None:
        """The id of the run that last claimed the folder, until it clears up."""
        content = _read_if_there(self._shared("owner"))
        return None if content is None else content.decode()

    @property
    def _manifest(self) -> str:
        return files.join(self.output, self.manifest)

    @property
    def _retired(self) -> str:
        return self._shared("retired.json")

    def _shared(self, *names: str) -> str:
        return files.join(self.output, ".highbeam", *names)


def _read_if_there(path: str) -> bytes | None:
    """None also for a file that another attempt removes while it is being read."""
    try:
        return files.read_bytes(path) if files.is_file(path) else None
    except InputError:
        if files.is_file(path):
            return files.read_bytes(path)
        return None


def _listing(content: bytes, path: str) -> _Listing:
    try:
        return msgspec.json.decode(content, type=_Listing)
    except (msgspec.DecodeError, RecursionError):
        return documents.read(path, _Listing)  # Says what is wrong with it.


def _names_below(folder: str) -> set[str]:
    """Unlike `files.list_files`, does not mind files that go while it looks."""
    if files.is_remote(folder):
        paths = [path for path, _, _ in buckets.list_below(folder)]
    else:
        paths = [files.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return {files.relative(path, folder) for path in paths}

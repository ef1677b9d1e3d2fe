"""Publishing a folder so that it is either whole or not there.

A folder is finished once its manifest exists. A run writes below `.highbeam/<run id>/`, and
publishes by storing the new manifest there first, as its commitment. Only then is anything of an
earlier result touched, and whoever finds a commitment carries it through. Nothing relies on an
atomic rename, so the same steps hold in a bucket. On a disk, whatever a commitment or a manifest
vouches for is flushed before it. A file that neither lists is the user's, and stays as it is.
"""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import PurePath

import msgspec

from highbeam.schemas import run
from highbeam.schemas.display import abridged
from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import buckets, documents, files
from highbeam.storage.digests import digest_file
from highbeam.storage.locks import locked
from highbeam.storage.threads import for_each

_WORK = ".highbeam"
_RESULTS = {run.MANIFEST: "a run", run.TRUTH_MANIFEST: "prepared truth"}
_IN_EVERY_RUN = run.METRICS, run.QUALITY, run.BLOCKED_QUALITY, run.REPORT, run.SAMPLES
_BLOCKED = b'{\n  "passed": false,\n  "checks": ['
"""A blocked run leaves one file and no manifest, so that file is known by how it begins."""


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
    def claim(self, *, overwrite: bool, inputs: Iterable[str] = ()) -> Iterator[None]:
        """Takes the folder for this run, and clears what crashed runs left in it.

        Locally a second run is refused. A bucket has no locks, so there the later run takes over
        and the earlier one fails when it comes to publish.
        """

        def refuse() -> None:
            raise InputError(f"Another run is writing to {self.output}.") from None

        with locked(self.output, f"{_WORK}.lock", refuse):
            self._require_no_other_result()
            # A first run that crashed while publishing was never seen, so it may simply run again.
            protected = self.finished or files.is_file(self._retired)
            self.recover()
            self._require_apart(inputs)
            if self.finished and protected and not overwrite:
                raise InputError(
                    f"{self.output} already holds a finished result. "
                    "Pass --overwrite to replace it, or choose another --output."
                )
            if self.manifest == run.MANIFEST:  # Better to say so now than after the work.
                _refuse_to_replace(self._foreign(_IN_EVERY_RUN))
            files.delete_folder(self._shared())
            files.write(self._shared("owner"), self.run_id.encode())
            yield

    def digests(self) -> dict[str, run.Digest]:
        """The size and digest of each file that is staged."""
        names = sorted(self._staged_names(self.run_id))
        found = for_each(digest_file, map(self.staged, names))
        return dict(zip(names, found, strict=True))

    def publish(self, manifest: object) -> None:
        """Makes the staged files that `manifest` lists the folder's result, and clears up.

        Safe to repeat, and for two attempts at once.
        """
        content = documents.encode(manifest)
        names = msgspec.json.decode(content, type=_Listing).files
        # Looked at first, since another attempt of this run may be publishing and clearing up.
        owned, staged = self._owner == self.run_id, self._staged_names(self.run_id)
        foreign = self._foreign(names)
        self.recover()
        if not self.published:
            if not owned:
                raise RunError(
                    f"Another run took over {self.output}, so this one published nothing."
                )
            if lost := set(names) - staged:
                raise RunError(
                    f"{self.staged(min(lost))} is missing, so nothing was published. "
                    "The output must be in a bucket or on a disk that all workers share."
                )
            _refuse_to_replace(foreign)
            paths = [self.staged(name) for name in names]
            files.flush([*paths, *self._folders_of(paths)])
            files.write(self._shared(self.manifest), content, durable=True)
            self.recover()
        self.discard()

    def recover(self) -> None:
        """Carries through a publication that was committed. Several callers may do so at once."""
        commitment = self._shared(self.manifest)
        if (content := _read_if_there(commitment)) is None:
            return
        new, old = _listing(content, commitment), _read_if_there(self._manifest)
        if old is None or _listing(old, self._manifest).run_id != new.run_id:
            self._retire(old, keep=set(new.files))
            names = self._staged_names(new.run_id).intersection(new.files)
            for_each(partial(self._move_in, new.run_id), names)
            files.flush(self._folders_of(files.join(self.output, name) for name in new.files))
            files.write(self._manifest, content, durable=True)
        files.delete(commitment)

    def discard(self) -> None:
        """Removes what this run staged, unless it is part of a commitment."""
        if not files.is_file(self._shared(self.manifest)):
            taken_over = self._owner not in (self.run_id, None)
            files.delete_folder(self.private() if taken_over else self._shared())

    def _require_no_other_result(self) -> None:
        """Kinds of result cannot share a folder, since their files have names in common."""
        for name, kind in _RESULTS.items():
            if name != self.manifest and documents.is_manifest(files.join(self.output, name)):
                raise InputError(f"{self.output} holds {kind}. Choose another --output.")

    def _require_apart(self, inputs: Iterable[str]) -> None:
        """Refuses an input that is the folder, or lies where this or the earlier result does."""
        output = _resolved(self.output)
        written = {"", _WORK, run.MATCHES, self.manifest, *_listed(self._manifest)}
        if self.manifest == run.MANIFEST:
            written.update(_IN_EVERY_RUN)
        for path in inputs:
            real = files.join(_resolved(path), "")
            name = files.relative(real, output)
            if name != real and written & {name.rstrip("/"), name.partition("/")[0]}:
                raise InputError(
                    f"{path} is an input, and lies where the result in {self.output} is written. "
                    "Choose another --output."
                )

    def _foreign(self, names: Iterable[str]) -> list[str]:
        """The paths of those `names` that are taken by something that highbeam did not write."""
        unlisted = sorted(set(names) - _listed(self._manifest))
        paths = [files.join(self.output, name) for name in unlisted]
        if files.is_remote(self.output):
            taken = for_each(buckets.exists, paths)
        else:
            taken = [os.path.lexists(path) for path in paths]
        return [path for path in compress(paths, taken) if not _is_blocked_report(path)]

    def _folders_of(self, paths: Iterable[str]) -> set[str]:
        """The folders that hold `paths`, up to the output folder."""
        below = {PurePath(files.relative(path, self.output)).parent for path in paths}
        return {files.join(self.output, str(up)) for each in below for up in (each, *each.parents)}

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
            files.write(self._retired, manifest, durable=True)
            files.delete(self._manifest)
        names = _listed(self._retired)
        if _is_blocked_report(files.join(self.output, run.BLOCKED_QUALITY)):
            names.add(run.BLOCKED_QUALITY)
        for name in names - keep:
            if ".." not in name.split("/"):
                files.delete(path := files.join(self.output, name))
                if "/" in name:
                    files.delete_if_empty(path.rpartition("/")[0])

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
        """Where the earlier manifest is kept while its files are being replaced."""
        return self._shared("retired.json")

    def _shared(self, *names: str) -> str:
        """A path in the working folder that all runs into `output` share."""
        return files.join(self.output, _WORK, *names)


def _read_if_there(path: str) -> bytes | None:
    """None also for a file that another attempt removes while it is being read."""
    try:
        return files.read_bytes(path) if files.is_file(path) else None
    except InputError:
        if files.is_file(path):
            return files.read_bytes(path)
        return None


def _is_blocked_report(path: str) -> bool:
    if path.rpartition("/")[2] not in (run.QUALITY, run.BLOCKED_QUALITY):
        return False
    return (_read_if_there(path) or b"").startswith(_BLOCKED)


def _resolved(path: str) -> str:
    return path if files.is_remote(path) else os.path.realpath(path)


def _listing(content: bytes, path: str) -> _Listing:
    return documents.decode(content.decode("utf-8-sig", errors="replace"), _Listing, path)


def _listed(manifest: str) -> set[str]:
    """The files that the manifest at this path lists. If there is none, it lists none."""
    content = _read_if_there(manifest)
    return set() if content is None else set(_listing(content, manifest).files)


def _refuse_to_replace(foreign: list[str]) -> None:
    if foreign:
        raise InputError(
            f"{abridged(foreign, 1)} would be replaced, and no finished result lists that file. "
            "Move it away, or choose another --output."
        )


def _names_below(folder: str) -> set[str]:
    """Like `files.list_files`, but does not mind files that go while it looks."""
    if files.is_remote(folder):
        paths = [file.path for file in buckets.list_below(folder)]
    else:
        paths = [files.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return {files.relative(path, folder) for path in paths if "/." not in path.removeprefix(folder)}

"""Publishing a folder so that it is either whole or not there.

A folder is finished once its manifest exists. A run writes below `.highbeam/<run id>/`, and
publishes by storing the new manifest there first, as its commitment. Only then is anything of an
earlier result touched, and whoever finds a commitment carries it through. Nothing relies on an
atomic rename, so the same steps hold in a bucket.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import msgspec

from highbeam.schemas import run
from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import documents, files

_RECORDS = re.compile(rf"{run.MATCHES}/class=[^/]*/part-\d+\.parquet")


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
        return self.finished and documents.read(self._manifest, _Listing).run_id == self.run_id

    @contextmanager
    def claim(self, *, overwrite: bool) -> Iterator[None]:
        """Takes the folder for this run, and clears what crashed runs left in it.

        Locally a second run is refused. A bucket has no locks, so there the later run takes over
        and the earlier one fails when it comes to publish.
        """
        with self._lock():
            self.recover()
            if self.finished:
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
        """Makes the staged files that `manifest` lists the folder's result. Safe to repeat."""
        self.recover()
        if self.published:
            return
        if not self._owned:
            raise RunError(f"Another run took over {self.output}, so this one published nothing.")
        documents.write(self._shared(self.manifest), manifest)
        self.recover()

    def recover(self) -> None:
        """Carries through a publication that was committed and then interrupted."""
        commitment = self._shared(self.manifest)
        if not files.is_file(commitment):
            return
        new = documents.read(commitment, _Listing)
        self._retire(keep=set(new.files))
        staged = self._shared(new.run_id, "files")
        for file in files.list_files(staged):
            if (name := files.relative(file.path, staged)) in new.files:
                files.move(file.path, files.join(self.output, name))
        files.move(commitment, self._manifest)

    def discard(self) -> None:
        """Removes what this run staged, unless it is part of a commitment."""
        if not files.is_file(self._shared(self.manifest)):
            files.delete_folder(self._shared() if self._owned else self.private())

    def _retire(self, keep: set[str]) -> None:
        """Removes the earlier manifest, and those of highbeam's files that `keep` does not list."""
        retired = self._shared("retired.json")
        if self.finished:
            files.move(self._manifest, retired)
        names = {run.BLOCKED_QUALITY}
        if files.is_file(retired):
            names.update(documents.read(retired, _Listing).files)
        for file in files.list_files(files.join(self.output, run.MATCHES)):
            if _RECORDS.fullmatch(name := files.relative(file.path, self.output)):
                names.add(name)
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
    def _owned(self) -> bool:
        owner = self._shared("owner")
        return files.is_file(owner) and files.read_text(owner) == self.run_id

    @property
    def _manifest(self) -> str:
        return files.join(self.output, self.manifest)

    def _shared(self, *names: str) -> str:
        return files.join(self.output, ".highbeam", *names)

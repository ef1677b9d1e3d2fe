"""The nightly history, as a log that any number of invocations may add to at once.

An entry is a file with a name of its own, written whole and never changed, and each attempt has a
folder of its own. Nothing is read, changed and written back, so this holds without locks, as in a
bucket. The tables and the page are views, made from the log again whenever it has grown.
"""

import datetime
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from xxhash import xxh3_128_hexdigest

from highbeam.schemas.errors import InputError
from highbeam.schemas.history import FORMAT_VERSION, METRICS, MIGRATIONS, NIGHTS, Night, standing
from highbeam.schemas.run import MAX_NAME_BYTES, REPORT
from highbeam.storage import documents, files
from highbeam.storage.locks import locked
from highbeam.storage.threads import for_each

_ENTRY = re.compile(r"(\d{8,})-[0-9a-f]{8}\.json")

Views = Callable[[Sequence[Night]], Mapping[str, bytes]]


class History:
    def __init__(self, folder: str, views: Views) -> None:
        self.folder, self._views = folder, views
        self._read: dict[str, Night] = {}

    def path(self, name: str) -> str:
        """Where a file or folder of the history lies. An absolute path stays as it is."""
        elsewhere = files.is_remote(name) or name.startswith("/")
        return name if elsewhere else files.join(self.folder, name)

    def attempts(self, model: str | None = None) -> list[Night]:
        """Every entry of the log, or those of one model, oldest first."""
        names = self._entries()
        unread = [name for name in names if name not in self._read]
        self._read.update(zip(unread, for_each(self._read_entry, unread), strict=True))
        return [self._read[name] for name in names if model in (None, self._read[name].model)]

    def require_usable(self) -> None:
        """Refuses a log that cannot be read, and a folder where the views would replace others."""
        taken = [path for path in map(self.path, (REPORT, NIGHTS, METRICS)) if files.is_file(path)]
        if taken and not self._entries():
            raise InputError(f"{taken[0]} would be replaced. Give the history a folder of its own.")
        self.attempts()

    def record(self, night: Night) -> None:
        """Adds an entry, numbered after all that it can see so that no clock decides the order."""
        number = max((int(name.partition("-")[0]) for name in self._entries()), default=0) + 1
        documents.write(self.path(f"log/{number:08d}-{uuid.uuid4().hex[:8]}.json"), night)
        self.refresh()

    def refresh(self) -> None:
        """Brings the views up to date, and leaves alone those that are.

        Whoever writes last looks at the log afterwards, so a view of an older log never stays.
        """
        shown = None
        while (attempts := self.attempts()) != shown:
            for name, content in self._views(standing(attempts)).items():
                path = self.path(name)
                if not files.is_file(path) or files.read_bytes(path) != content:
                    files.write(path, content)
            shown = attempts

    def new_attempt(self, model: str, date: datetime.date) -> str:
        return f"runs/{_folder_name(model)}/{date}/{uuid.uuid4().hex[:8]}"

    @contextmanager
    def turn(self, model: str, on_wait: Callable[[], None]) -> Iterator[None]:
        """On a local disk, waits for others at work on `model`, so that none repeats that work."""
        with locked(self.folder, f".locks/{_folder_name(model)}", on_wait):
            if not files.is_remote(self.folder):
                self._clear_abandoned(model)
            yield

    def _clear_abandoned(self, model: str) -> None:
        """With the lock held, an attempt that never ended is dead, and its files serve nobody."""
        last = {night.attempt: night for night in self.attempts(model)}
        for attempt, night in last.items():
            if night.status == "unfinished" and re.fullmatch(r"runs(/[^./][^/]*){3}", attempt):
                files.delete_folder(self.path(attempt))

    def _entries(self) -> list[str]:
        log = self.path("log")
        names = (files.relative(file.path, log) for file in files.list_files(log))
        return sorted(filter(_ENTRY.fullmatch, names))

    def _read_entry(self, name: str) -> Night:
        return documents.read_versioned(self.path(f"log/{name}"), Night, FORMAT_VERSION, MIGRATIONS)


def _folder_name(model: str) -> str:
    name = re.sub(r"^\.|[^\w.-]", lambda odd: "%" + odd[0].encode().hex("%").upper(), model)
    if len(name.encode()) <= MAX_NAME_BYTES:
        return name
    return f"{name[:48]}+{xxh3_128_hexdigest(model.encode())}"

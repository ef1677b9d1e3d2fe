"""The files of a run folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from xxhash import xxh3_128_hexdigest

from highbeam.schemas.benchmark import Count
from highbeam.schemas.display import Table

FORMAT_VERSION = 1

MANIFEST = "run.json"
TRUTH_MANIFEST = "truth.json"
"""Marks a folder of prepared truth, which a run may not share."""
METRICS = "metrics.json"
QUALITY = "quality.json"
BLOCKED_QUALITY = "quality.blocked.json"
"""Takes the place of `QUALITY` for a blocked run in the folder of a finished one."""
REPORT = "report.html"
SAMPLES = "samples.parquet"
MATCHES = "matches"

MAX_NAME_BYTES = 255
"""The longest name that common file systems give a folder."""


def class_folder(class_name: str) -> str:
    """The folder of a class's records. The name is escaped as Hive readers expect.

    One that is then too long for a file system is cut, and ends in `+` and a digest of the whole.
    """
    folder = f"class={quote(class_name, safe='')}"
    if len(folder) <= MAX_NAME_BYTES:
        return folder
    start = quote(class_name[:16], safe="")
    return f"class={start}+{xxh3_128_hexdigest(class_name.encode())}"


def records_file(class_name: str, shard: int) -> str:
    return f"{MATCHES}/{class_folder(class_name)}/part-{shard:05d}.parquet"


def long_classes(class_names: Iterable[str]) -> dict[str, str]:
    """The classes that their folder's name does not spell, by that name."""
    return {folder: name for name in class_names if "+" in (folder := class_folder(name))}


@dataclass(frozen=True)
class Fingerprint:
    """An input. The digest follows its content, and not its location or dates."""

    paths: list[str]
    files: int
    bytes: int
    digest: str


@dataclass(frozen=True)
class Digest:
    """A file of a result, as it was written."""

    bytes: int
    digest: str


@dataclass(frozen=True)
class Manifest:
    """`run.json`."""

    format_version: int
    highbeam_version: str
    run_id: str
    created: str
    benchmark: str
    split: str | None
    settings: dict[str, Any]
    departures: dict[str, Any]
    partial: bool
    inputs: dict[str, Fingerprint]
    samples: int
    shards: int
    counts: list[Count]
    tallies: dict[str, int]
    facts: dict[str, Any]
    worker_seconds: dict[str, float]
    headline: dict[str, str]
    summary: str
    files: list[str]
    digests: dict[str, Digest] = field(default_factory=dict)
    """By file name. Runs of the first release have none."""
    long_classes: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    """What the user calls the model."""
    suites: list[str] = field(default_factory=list)
    """The digest of each suite of expectations that the run was held to."""
    tables: list[Table] = field(default_factory=list)
    """Those of `summary`, for a notebook."""
    package: str | None = None
    """The name and version of the package that added the benchmark."""
    official: bool = True
    """Whether the benchmark has an official protocol. If not, no setting is a departure from it."""

    @property
    def unofficial_settings(self) -> dict[str, Any]:
        return self.departures if self.official else {}

    def record_files(self) -> dict[str, list[str]]:
        """The names of each class's files. Classes and files are sorted."""
        found: dict[str, list[str]] = {}
        for name in sorted(self.files):
            if name.startswith(f"{MATCHES}/"):
                folder = name.split("/")[1]
                class_name = self.long_classes.get(folder, unquote(folder.removeprefix("class=")))
                found.setdefault(class_name, []).append(name)
        return dict(sorted(found.items()))

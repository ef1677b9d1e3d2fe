"""The files of a run folder."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from highbeam.schemas.benchmark import Count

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


def records_file(class_name: str, shard: int) -> str:
    """Where a shard's records of one class lie. The name is escaped as Hive readers expect."""
    return f"{MATCHES}/class={quote(class_name, safe='')}/part-{shard:05d}.parquet"


def class_of(records_file: str) -> str:
    return unquote(records_file.split("/")[-2].removeprefix("class="))


@dataclass(frozen=True)
class Fingerprint:
    """An input. The digest follows its content, and not its location or dates."""

    paths: list[str]
    files: int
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

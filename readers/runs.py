"""Finished run folders."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

import polars as pl

from highbeam.schemas import run
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import InputError
from highbeam.storage import documents, files
from highbeam.storage.staging import Staging


@dataclass(frozen=True)
class Quality:
    """`quality.json`."""

    passed: bool
    checks: list[Verdict]


@dataclass(frozen=True)
class Run:
    """A finished evaluation: its folder, `metrics.json` and `run.json`."""

    path: str
    metrics: Mapping[str, float | None] = field(repr=False)
    manifest: run.Manifest = field(repr=False)

    def matches(self) -> pl.DataFrame:
        """The match records of every class."""
        return self.scan_matches().collect()

    def scan_matches(self) -> pl.LazyFrame:
        """The match records, unread, for runs too large to hold."""
        names = [name for name in self.manifest.files if name.startswith(f"{run.MATCHES}/")]
        return scan_records(files.join(self.path, name) for name in names)

    def samples(self) -> pl.DataFrame:
        """A row for each sample that was scored."""
        return files.scan_parquet([files.join(self.path, run.SAMPLES)]).collect()

    def checks(self) -> list[Verdict]:
        """The outcome of every data-quality check."""
        return documents.read(files.join(self.path, run.QUALITY), Quality).checks


def load_run(path: str | os.PathLike[str]) -> Run:
    """Opens the run in a folder."""
    folder = files.absolute(path)
    staging = Staging(folder)
    if not staging.finished:
        staging.recover()
    if not staging.finished:
        raise InputError(f"{folder} is not a finished run: it has no {run.MANIFEST}.")
    manifest = documents.read_versioned(
        files.join(folder, run.MANIFEST), run.Manifest, run.FORMAT_VERSION
    )
    metrics = documents.read(files.join(folder, run.METRICS), dict[str, float | None])
    return Run(folder, metrics, manifest)


def scan_records(paths: Iterable[str]) -> pl.LazyFrame:
    """Record files as one table, with the `class` that their folders name."""
    classes = [
        files.scan_parquet(list(parts)).select(pl.lit(name).alias("class"), pl.all())
        for name, parts in groupby(sorted(paths), key=run.class_of)
    ]
    if not classes:
        return pl.LazyFrame(schema={"class": pl.String, "sample": pl.String})
    return pl.concat(classes)

"""Finished run folders."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from highbeam.schemas import run
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.flat_names import flatten
from highbeam.schemas.notebook import notebook_html
from highbeam.schemas.profile import TABLES, profile_file
from highbeam.schemas.slices import DIAGNOSIS, SLICES
from highbeam.storage import buckets, documents, files
from highbeam.storage.digests import Query, VerifiedFolder, digest_file
from highbeam.storage.staging import Staging

T = TypeVar("T")

_REMEDY = "Restore it from a copy, or evaluate again with --overwrite."

_FORMER_WARNINGS = frozenset(
    {"wrong_frame", "out_of_range", "origin_differs", "quaternion_order", "yaw_in_degrees"}
    | {"width_length_swapped", "size_order", "label_size_order", "small_detections"}
    | {"yaw_off_by_90_degrees", "yaw_off_by_180_degrees", "ids_never_last", "classes_swapped"}
    | {f"yaw_mirrored{t}_in_{f}_frame" for t in ("", "_and_turned") for f in ("global", "ego")}
)
"""The mistakes that older releases stored as plain warnings. Such a run is no baseline either."""


@dataclass(frozen=True)
class Quality:
    """`quality.json`."""

    passed: bool
    checks: list[Verdict]


@dataclass(frozen=True)
class Run:
    """A finished evaluation: its folder, `metrics.json` and `run.json`.

    Whatever reads the folder raises `InputError` if a file is damaged, or if the folder no longer
    holds this run. A `LazyFrame` does so when it is collected.
    """

    path: str
    metrics: Mapping[str, float | None] = field(repr=False)
    manifest: run.Manifest = field(repr=False)
    _flags: buckets.Flags = field(default_factory=buckets.flags, repr=False, compare=False)

    @property
    def name(self) -> str:
        """The name given with `--name`, or else the folder's."""
        return self.manifest.name or self.path.rstrip("/").rpartition("/")[2]

    def flat_metrics(self, *, slices: bool = False) -> dict[str, float]:
        """The metrics as trackers such as MLflow, W&B and TensorBoard take them.

        There are no nulls, and a name has only letters, digits, `_`, `-`, `.` and `/`. A run that
        left samples out also has `partial`, which is 1.
        """
        named = list(self.metrics.items())
        if self.manifest.partial:
            named.append(("partial", 1.0))
        if slices:
            named += self.slices().select(pl.format("{}/{}", "slice", "metric"), "value").rows()
        return flatten(named)

    def matches(self) -> pl.DataFrame:
        """The match records of every class."""
        return self.scan_matches().collect()

    def scan_matches(self) -> pl.LazyFrame:
        """The match records, unread, for runs too large to hold."""
        return self._scan(self.manifest.record_files(), self._record_schema())

    def scan_classes(self) -> dict[str, pl.LazyFrame]:
        """`scan_matches` for each class, in order. None reads the files of another."""
        schema = self._record_schema()
        classes = self.manifest.record_files().items()
        return {name: self._scan({name: names}, schema) for name, names in classes}

    def samples(self) -> pl.DataFrame:
        """One row for each sample that was scored."""
        return self.read_table(run.SAMPLES)

    def slices(self) -> pl.DataFrame:
        """One row per slice and metric."""
        return self.read_table(self._of_boxes(SLICES))

    def diagnosis(self) -> dict[str, Any]:
        """By class, the kinds of error and what each costs."""
        return self.read_document(self._of_boxes(DIAGNOSIS), dict[str, Any])

    def profile(self, table: str = "samples") -> pl.DataFrame:
        """A table of the profile: `samples`, `classes` or `metrics`."""
        if table not in TABLES:
            raise InputError(f"Unknown table {table!r}. {suggest(table, TABLES)}")
        if not self.profiled:
            raise InputError(
                f"{self.path} is of a release that kept no profile. Evaluate it again."
            )
        return self.read_table(profile_file(table))

    @property
    def profiled(self) -> bool:
        return all(profile_file(table) in self.manifest.files for table in TABLES)

    def checks(self) -> list[Verdict]:
        """The outcome of every data-quality check."""
        return [
            replace(each, mistake=True)
            if not each.passed and each.name in _FORMER_WARNINGS
            else each
            for each in self.read_document(run.QUALITY, Quality).checks
        ]

    def mistakes(self) -> list[Verdict]:
        """The mistakes that were recognised in its inputs, and not accepted."""
        return [
            each for each in self.checks() if each.mistake and not (each.passed or each.accepted)
        ]

    def read_table(self, name: str) -> pl.DataFrame:
        with self._reading() as folder:
            return folder.table(name)

    def read_document(self, name: str, shape: type[T]) -> T:
        with self._reading() as folder:
            return documents.decode(folder.read(name), shape, files.join(self.path, name))

    def _repr_html_(self) -> str:
        manifest = self.manifest
        return notebook_html(
            f"{manifest.benchmark}: {self.path}", manifest.tables, manifest.summary
        )

    def _of_boxes(self, name: str) -> str:
        if name not in self.manifest.files:
            raise InputError(
                f"{self.path} has no {name}. Only the box benchmarks write one, and the first "
                "release did so for nuscenes alone."
            )
        return name

    def _record_schema(self) -> pl.Schema:
        with self._reading() as folder:
            if names := next(iter(self.manifest.record_files().values()), None):
                return pl.Schema({"class": pl.String(), **folder.table(names[0]).schema})
        return pl.Schema({"class": pl.String, "sample": pl.String})

    def _scan(self, classes: Mapping[str, list[str]], schema: pl.Schema) -> pl.LazyFrame:
        def read(
            columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            def query(records: pl.LazyFrame) -> pl.LazyFrame:
                records = records if predicate is None else records.filter(predicate)
                return records if columns is None else records.select(cs.by_name(columns))

            if rows is None:
                for class_name, names in classes.items():
                    yield from self._read_records(class_name, names, query)
                return
            # Polars counts the rows of a `head` before its predicate.
            for class_name, names in classes.items():
                for name in names:
                    (part,) = self._read_records(class_name, [name], pl.LazyFrame.lazy)
                    yield query(part.lazy().head(rows)).collect()
                    if (rows := rows - part.height) <= 0:
                        return

        return register_io_source(read, schema=schema)

    def _read_records(self, class_name: str, names: list[str], query: Query) -> list[pl.DataFrame]:
        named = pl.lit(class_name).alias("class"), pl.all()
        with self._reading() as folder:
            return [folder.table(name, lambda rows: query(rows.select(named))) for name in names]

    @contextmanager
    def _reading(self) -> Iterator[VerifiedFolder]:
        """Looks at the manifest last, so that a replacement in mid-read is noticed too."""
        with buckets.using(self._flags):
            try:
                yield VerifiedFolder(self.path, self.manifest.digests, _REMEDY)
            finally:
                if not Staging(self.path, run_id=self.manifest.run_id).published:
                    raise InputError(
                        f"{self.path} no longer holds the run that was loaded from it: it has been "
                        "replaced or removed. Load it again with highbeam.load_run."
                    ) from None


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
    opened = Run(folder, {}, manifest)
    return replace(opened, metrics=opened.read_document(run.METRICS, dict[str, float | None]))


def distinct_names(runs: Sequence[Run]) -> list[str]:
    """The runs' names. Runs of the same name are told apart by the ends of their paths."""

    def named(run: Run) -> str:
        if not (others := [o for o in runs if o.name == run.name and o.path != run.path]):
            return run.name
        parts = run.path.split("/")
        ends = ("/".join(parts[-depth:]) for depth in range(1, len(parts) + 1))
        end = next(e for e in ends if not any(o.path.endswith(f"/{e}") for o in others))
        return f"{run.name} ({end})" if run.manifest.name else end

    return list(map(named, runs))


def replace_report(folder: str, change: Callable[[bytes], bytes]) -> None:
    """Changes the page of a finished run or comparison, and the digest that a run keeps of it."""
    path, manifest = (files.join(folder, name) for name in (run.REPORT, run.MANIFEST))
    old = files.read_bytes(path)
    if (page := change(old)) == old:
        return
    files.write(path, page, durable=True)
    if files.is_file(manifest):
        document = documents.read(manifest, dict[str, Any])
        document["digests"][run.REPORT] = digest_file(path)
        documents.write(manifest, document)

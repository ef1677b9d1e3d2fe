"""One table of boxes: its index, and the rows that a worker reads of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import tau
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from highbeam.detection.box_tables import checks
from highbeam.detection.box_tables.columns import SIZES, VELOCITY, choose_sizes
from highbeam.detection.headings import ROTATION, angle_between, yaw
from highbeam.formats.tables import Column, FlatTable, TablePart
from highbeam.formats.tables.formats import Span, peek_header
from highbeam.formats.tables.index import index_spans
from highbeam.formats.tables.times import with_times
from highbeam.schemas.checks import EXAMPLES, Finding
from highbeam.schemas.planning import Pending, after
from highbeam.schemas.settings import TimeUnit

if TYPE_CHECKING:
    from highbeam.detection.box_tables.logs.motion import Motion
    from highbeam.detection.box_tables.logs.zones import Zones

SAME_HEADING = 0.02
_SAME_SIZE_M = 0.01
"""Both allow for a file that is rounded to two decimals."""


class Source(NamedTuple):
    """A table that is about to be indexed. `header` has the column names at its start."""

    path: str
    spans: Sequence[Span]
    columns: Sequence[Column]
    header: Sequence[str]

    @classmethod
    def of(cls, path: str, spans: Sequence[Span], columns: Sequence[Column]) -> Source:
        return cls(path, spans, columns, peek_header(spans, columns))


class BoxRows(NamedTuple):
    """`in_zones` are the boxes that are not among the `rows`, because a zone holds them."""

    rows: pl.DataFrame
    findings: Sequence[Finding]
    in_zones: pl.DataFrame


@dataclass(frozen=True)
class BoxPart:
    """The boxes of some samples. `spellings` renames classes."""

    part: TablePart
    present: Collection[str]
    spellings: Mapping[str, str]
    motion: Motion | None
    zones: Zones | None

    @property
    def place(self) -> pl.Expr:
        return self.part.place

    def read(self) -> BoxRows:
        """The boxes in the truth's frame and samples, outside the zones."""
        rows, findings = self._as_written()
        lost, in_zones = pl.repeat(False, rows.height, eager=True), rows.clear()
        if self.motion:
            rows, lost = self.motion.follow(rows)
        if self.zones:
            inside, unplaced = self.zones.hold(rows)
            in_zones, lost = rows.filter(inside), (lost | unplaced).filter(~inside)
            rows = rows.filter(~inside)
        if lost.any():
            first = rows.filter(lost).unique("sample", maintain_order=True)
            lines = first.head(EXAMPLES).select(pl.format("{} (sample {})", self.place, "sample"))
            examined, examples = rows["sample"].n_unique(), tuple(lines.to_series())
            findings.append(Finding(checks.NO_EGO_POSE, examined, first.height, examples))
        return BoxRows(rows, findings, in_zones)

    def _as_written(self) -> tuple[pl.DataFrame, list[Finding]]:
        """Each box has its `yaw`, and the quaternion if the table has it.

        A row with no class and no centre only states its sample, and is no box.
        """
        rows = self.part.read()
        rows = rows.filter(
            (pl.col("class").fill_null("") != "")
            | pl.any_horizontal(pl.col(*"xyz").fill_nan(None).is_not_null())
        ).with_columns(pl.col("^ignore$").fill_null(False))
        if self.spellings:
            rows = rows.with_columns(pl.col("class").replace(self.spellings))
        has_quaternion, findings = all(name in self.present for name in ROTATION), []
        if has_quaternion and "yaw" in self.present:
            apart = angle_between(pl.col("yaw"), yaw(), tau).fill_nan(None)
            findings.append(self._agree(rows, apart > SAME_HEADING, "yaw", yaw().round(4)))
        if has_quaternion:
            turned = pl.any_horizontal(pl.col(ROTATION) != 0)
            rows = rows.with_columns(pl.col("yaw").fill_null(pl.when(turned).then(yaw())))
        else:
            rows = rows.drop(ROTATION, strict=False)
        for name, other in SIZES.items():
            if other in self.present:
                apart = (pl.col(name) - pl.col(other)).abs().fill_nan(None)
                findings.append(self._agree(rows, apart > _SAME_SIZE_M, name, pl.col(other)))
                rows = rows.drop(other)
        return rows, findings

    def _agree(self, rows: pl.DataFrame, differs: pl.Expr, name: str, other: pl.Expr) -> Finding:
        source = SIZES.get(name, "that of the quaternion")
        described = pl.format(
            f"{{}}: {name} is {{}}, and {source} is {{}}", self.place, name, other
        )
        return checks.CONTRADICTION.test(rows, differs, described)


@dataclass(frozen=True)
class BoxTable:
    """An indexed table. `samples` are those of `FlatTable`, with their times as numbers."""

    path: str
    index: FlatTable
    samples: pl.DataFrame
    findings: Sequence[Finding]
    spellings: Mapping[str, str] = field(default_factory=dict)
    motion: Motion | None = None
    zones: Zones | None = None

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    def noting(self, *findings: Finding) -> BoxTable:
        return replace(self, findings=[*self.findings, *findings])

    def part(self, samples: Sequence[str]) -> BoxPart:
        motion, zones = (
            self.motion and self.motion.of(samples),
            self.zones and self.zones.of(samples),
        )
        part = self.index.part(motion.frames["frame"].to_list() if motion else samples)
        return BoxPart(part, frozenset(self.index.present), self.spellings, motion, zones)


class TablePair(NamedTuple):
    """`facts` are for the run's `Plan`. `split` stands in for a job's that is a table of frames."""

    truth: BoxTable
    predictions: BoxTable
    facts: Mapping[str, Any] = {}
    split: str | None = None


def index_boxes(
    source: Source, scratch: str, *, unit: TimeUnit | None = None, any_order: bool = True
) -> Pending[BoxTable]:
    """`unit` is that of a `timestamp` among the columns. `any_order` is as in `index_table`."""
    path, columns = source.path, choose_sizes(source.columns, source.header)

    def complete(index: FlatTable) -> BoxTable:
        samples, findings = index.samples, list(index.findings)
        if not index.blocked:
            findings.append(_check_groups(path, index.present))
            if any(each.name == "timestamp" for each in columns):
                samples = with_times(samples, unit, path)
            if "scene" not in samples and any(c.name == "scene" and c.required for c in columns):
                samples = samples.with_columns(scene=pl.lit(None, pl.String))
        return BoxTable(path, index, samples, findings)

    return after(index_spans(source.spans, columns, scratch, any_order=any_order), complete)


def _check_groups(path: str, present: Collection[str]) -> Finding:
    groups = [VELOCITY, ("ego_x", "ego_y"), () if "yaw" in present else ROTATION]
    begun = (group for group in groups if any(name in present for name in group))
    absent = [name for group in begun for name in group if name not in present]
    lines = [f"{path}: no {', '.join(absent)}"] if absent else []
    return checks.INCOMPLETE_COLUMNS.found(lines, examined=1)

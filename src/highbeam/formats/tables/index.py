"""Finding where each sample's rows lie.

Workers index the table piece by piece. Parquet whose rows are grouped by sample is left where it
is, and only what describes its samples is read. Anything else is parsed once, into spills.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import groupby

import numpy as np
import polars as pl

from highbeam.formats.tables.checks import MISSING_COLUMNS, ROWS_WITHOUT_SAMPLE
from highbeam.formats.tables.columns import EXTRAS, OWN, Column, describe_missing, locate
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.formats.tables.kinds import Kind, common_kind, kind_of
from highbeam.formats.tables.parquet import ParquetSpan
from highbeam.formats.tables.parts import StoredPiece, TablePart
from highbeam.formats.tables.pieces import Piece
from highbeam.formats.tables.samples import describe_samples, values_of_samples
from highbeam.formats.tables.spill import write_spill
from highbeam.schemas.checks import EXAMPLES, Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, Round, after
from highbeam.storage import files

_UNNAMED = pl.col("sample").is_null() | (pl.col("sample") == "")
_LEAST_WEIGHT = 1 / 256
"""Opening a file is work too, however small the file is."""


@dataclass(frozen=True)
class FlatTable:
    """An indexed table.

    `samples` has `sample`, `first_row`, `rows` and each column `of_sample` that holds any value,
    in order of appearance. `present` has the declared columns that the files have, with their
    names there. `counts` has how often each value of a `counted` column occurs.
    """

    samples: pl.DataFrame
    present: Mapping[str, str]
    counts: Counter[tuple[str, str]]
    findings: Sequence[Finding]
    _columns: Sequence[Column]
    _pieces: Sequence[StoredPiece]
    _index: pl.DataFrame
    _extras: Mapping[str, Kind]

    @property
    def blocked(self) -> bool:
        """Whether a finding stops the run, so that there is no point in planning shards."""
        return any(finding.blocks for finding in self.findings)

    def part(self, samples: Sequence[str]) -> TablePart:
        """The descriptor of those samples' rows. A sample that the table lacks has none."""
        entries = [entry for sample in set(samples) for entry in self._entries.get(sample, ())]
        part = _part(self._index[np.sort(np.array(entries, int))], self._pieces, self._columns)
        return replace(part, extras=self._extras)

    @cached_property
    def _entries(self) -> dict[str, list[int]]:
        return dict(self._index.with_row_index().group_by("sample").agg("index").iter_rows())


@dataclass(frozen=True)
class _Indexed:
    """A piece. `index` has each sample's `first` and `last` row, `rows`, and `start` in a spill."""

    path: str
    source: ParquetSpan | str
    header: Sequence[str]
    index: pl.DataFrame
    unit: str
    length: int
    extras: Mapping[str, Kind]
    described: pl.DataFrame
    counts: Mapping[tuple[str, str], int]


def index_table(
    path: str, columns: Sequence[Column], scratch: str, *, any_order: bool = False
) -> Pending[FlatTable]:
    """Indexes a table in at most two rounds. One of `columns` is `sample`.

    Parts are cheapest for samples that follow each other in the table. `any_order` spills it, so
    that they are cheap for any samples.
    """
    return index_spans(table_spans(path), columns, scratch, any_order=any_order)


def index_spans(
    spans: Sequence[Span], columns: Sequence[Column], scratch: str, *, any_order: bool
) -> Pending[FlatTable]:
    """As `index_table`, for spans of any format, such as a benchmark's own."""
    folder = files.join(
        scratch, "tables", sha256(repr((spans[0].file.path, columns)).encode()).hexdigest()[:16]
    )

    def index(spill: bool) -> Pending[FlatTable]:
        tasks = [partial(_index_spans, task, columns, folder, spill) for task in _tasks(spans)]
        return Round(tasks, lambda done: _join([each for task in done for each in task], columns))

    def spill_if_scattered(table: FlatTable) -> Pending[FlatTable]:
        return index(True) if _is_scattered(table) and not table.blocked else table

    return after(index(any_order or EXTRAS in columns), spill_if_scattered)


def read_small_table(path: str, columns: Sequence[Column]) -> pl.DataFrame:
    """A whole table, in this process."""
    pieces = [(span.file.path, piece) for span in table_spans(path) for piece in span.read(columns)]
    headers = _headers([(source, piece.header) for source, piece in pieces])
    if missing := _missing(headers, columns):
        raise InputError(f"{missing[0]}. {MISSING_COLUMNS.remedy}")
    return pl.concat((piece.rows for _, piece in pieces), how="diagonal")


def _tasks(spans: Sequence[Span]) -> list[list[tuple[int, Span]]]:
    weights = np.array([max(span.weight, _LEAST_WEIGHT) for span in spans])
    task_of = (np.cumsum(weights) - weights).astype(int)
    return [list(task) for _, task in groupby(enumerate(spans), lambda each: task_of[each[0]])]


def _index_spans(
    spans: Sequence[tuple[int, Span]], columns: Sequence[Column], folder: str, spill: bool
) -> list[_Indexed]:
    indexed: list[_Indexed] = []
    for number, span in spans:
        if isinstance(span, ParquetSpan) and span.seekable and not spill:
            needed = [c for c in columns if c.name == "sample" or c.of_sample or c.counted]
            pieces = list(span.read(needed))
            whole = Piece(pl.concat(piece.rows for piece in pieces), pieces[0].header)
            indexed.append(_index_piece(span.file.path, whole, span, columns))
        else:
            indexed += _spill_span(span, columns, files.join(folder, str(number)))
    return indexed


def _spill_span(span: Span, columns: Sequence[Column], stem: str) -> Iterator[_Indexed]:
    for number, piece in enumerate(span.read(columns)):
        rows = piece.rows.drop((each.name for each in columns if each.of_sample), strict=False)
        write_spill(target := f"{stem}-{number}.arrow", replace(piece, rows=rows))
        yield _index_piece(span.file.path, piece, target, columns)


def _index_piece(
    path: str, piece: Piece, source: ParquetSpan | str, columns: Sequence[Column]
) -> _Indexed:
    runs = piece.rows["sample"].rle().struct.unnest()
    length = pl.col("len").cast(pl.Int64)
    index = (
        runs.select(sample="value", rows=length, stop=length.cum_sum())
        .group_by("sample", maintain_order=True)
        .agg(pl.sum("rows"), first=(pl.col("stop") - pl.col("rows")).min(), last=pl.max("stop") - 1)
        .with_columns(start=pl.col("rows").cum_sum() - pl.col("rows"))
    )
    extras = {each.name: kind_of(each) for each in piece.rows if each.name.startswith(OWN)}
    counts = {
        (column.name, value): count
        for column in columns
        if column.counted
        for value, count in piece.rows[column.name].drop_nulls().value_counts().iter_rows()
    }
    unit, size = ("row", piece.rows.height) if piece.lines is None else ("line", piece.line_count)
    described = values_of_samples(piece.rows, columns)
    return _Indexed(path, source, piece.header, index, unit, size, extras, described, counts)


def _join(indexed: Sequence[_Indexed], columns: Sequence[Column]) -> FlatTable:
    pieces, indexes, rows, before = [], [], 0, Counter[str]()
    for number, each in enumerate(indexed):
        pieces.append(StoredPiece(each.path, each.source, rows, before[each.path] + 1, each.unit))
        indexes.append(each.index.with_columns(piece=number, offset=pl.lit(rows, pl.Int64)))
        rows += int(each.index["rows"].sum())
        before[each.path] += each.length
    index = pl.concat(indexes, rechunk=True)
    headers = _headers([(each.path, each.header) for each in indexed])
    samples = (
        index.filter(~_UNNAMED)
        .group_by("sample", maintain_order=True)
        .agg(first_row=(pl.col("offset") + pl.col("first")).min(), rows=pl.sum("rows"))
    )
    values = ((each.path, each.described) for each in indexed)
    samples, contradictions = describe_samples(samples, values)
    present, counts = dict[str, str](), Counter[tuple[str, str]]()
    for path, header in headers.items():
        present |= locate(columns, header, path)
    for each in indexed:
        counts.update(each.counts)
    names = dict.fromkeys(name for each in indexed for name in each.extras)
    extras = {n: common_kind(each.extras.get(n, pl.Null) for each in indexed) for n in names}
    findings = [*_check_table(headers, index, pieces, columns), *contradictions]
    return FlatTable(samples, present, counts, findings, columns, pieces, index, extras)


def _check_table(
    headers: dict[str, list[str]],
    index: pl.DataFrame,
    pieces: Sequence[StoredPiece],
    columns: Sequence[Column],
) -> Iterator[Finding]:
    """Every file has the required columns, and then every row names its sample."""
    missing, required = _missing(headers, columns), sum(column.required for column in columns)
    yield MISSING_COLUMNS.found(missing, examined=required * len(headers))
    if not missing:
        offenders = index.filter(_UNNAMED)
        part = _part(offenders.head(EXAMPLES), pieces, columns)
        examples = part.read().head(EXAMPLES).select(part.place).to_series()
        rows, failed = int(index["rows"].sum()), int(offenders["rows"].sum())
        yield Finding(ROWS_WITHOUT_SAMPLE, rows, failed, tuple(examples))


def _headers(of_pieces: Sequence[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """Each file's column names. A JSON Lines file without rows has none, and lacks none."""
    names: dict[str, dict[str, None]] = {}
    for path, header in of_pieces:
        names.setdefault(path, {}).update(dict.fromkeys(header))
    return {path: list(header) for path, header in names.items() if header}


def _missing(headers: dict[str, list[str]], columns: Sequence[Column]) -> list[str]:
    return [
        line for path, header in headers.items() for line in describe_missing(columns, header, path)
    ]


def _part(
    index: pl.DataFrame, pieces: Sequence[StoredPiece], columns: Sequence[Column]
) -> TablePart:
    by_piece = index.drop("offset").partition_by("piece", include_key=False, as_dict=True)
    return TablePart(columns, [(pieces[number], rows) for (number,), rows in by_piece.items()])


def _is_scattered(table: FlatTable) -> bool:
    """Whether shards would read mostly each other's rows if Parquet were left where it is."""
    if len(table._pieces) == 1 or all(isinstance(each.source, str) for each in table._pieces):
        return False
    first, last = pl.col("offset") + pl.col("first"), pl.col("offset") + pl.col("last")
    reach = table._index.group_by("sample").agg(reach=last.max() - first.min() + 1)["reach"]
    return bool(reach.sum() > 2 * table.samples["rows"].sum())

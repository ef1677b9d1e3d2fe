"""`DetectionEvaluator`: a box benchmark on arrays, inside a training loop."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from highbeam.detection.benchmark import BoxBenchmark, D
from highbeam.detection.box_tables import check_boxes, check_crowding
from highbeam.detection.metrics_only import metrics_only
from highbeam.detection.packed_boxes import PackedBoxes, PackedUpdate
from highbeam.detection.view import LABELLED
from highbeam.driver.arrays import Arrays, class_names
from highbeam.driver.evaluator import Evaluator
from highbeam.driver.in_memory import score_records
from highbeam.driver.matching import apply_steps
from highbeam.schemas.benchmark import Batch, Metrics, Totals
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError

# A small table is slow and large for its rows, so parts are split by class only in bulk.
_MOST_PARTS, _MOST_MIXED_RECORDS = 100, 10_000


class Matched(NamedTuple):
    """The match records of some samples, which they name by their `position`.

    `records` are by class, or under None with the column `class`. Positions count from 0, but for
    the `placed` samples, whose place in the data set the caller gave.
    """

    records: Mapping[str | None, pl.DataFrame]
    samples: pl.DataFrame
    placed: int
    tallies: Mapping[str, int]


class DetectionEvaluator(Evaluator[D, Matched]):
    """A subclass names its `benchmark`, and any keys that `update` takes beside the usual ones.

    Each update runs the benchmark's `steps` and `match_boxes`. Its labels and predictions have
    `sample`, `class`, `row`, the box, the predictions' `score`, and a column for each such key.
    """

    benchmark: ClassVar[type[BoxBenchmark[Any]]]

    prediction_keys: ClassVar[Mapping[str, type]] = {}
    truth_keys: ClassVar[Mapping[str, type]] = {}
    """Each is optional, and holds `float`, `int` or `bool`."""

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        """`classes` names the integers in `labels`, by default as the benchmark lists them."""
        super().__init__(**settings)
        self.classes = self.default_classes() if classes is None else class_names(classes)

    def default_classes(self) -> tuple[str, ...] | None:
        """The `classes` where none are given. With None, a class is named by its integer."""
        return tuple(self.benchmark(self.settings).classes(())) or None

    def update(self, predictions: Arrays, truth: Arrays) -> None:
        """Matches whole samples, given as arrays with a row for each box.

        Both have `boxes` (N, 7) as x, y, z, length, width, height and yaw, the class indices
        `labels` (N,), and `sample` (N,), whose numbers mean nothing beyond this update. Predictions
        also have `scores` (N,). Equal scores rank by update, sample and row.
        """
        self._add(self._pack(predictions, truth))

    def compute(self) -> Metrics:
        """What `metrics.json` would hold for everything seen so far."""
        records, samples, placed, tallies = self._join_parts()
        positions = samples["position"]
        if 0 < placed < len(positions):
            raise InputError("Give positions to every update, or to none.")
        if len(repeated := positions.filter(positions.is_duplicated())):
            raise InputError(
                f"The sample at position {repeated[0]} was given twice, and would count twice. "
                "A distributed sampler pads its last batch that way: leave the repeats out."
            )
        benchmark = metrics_only(self.benchmark)(self.settings)
        totals = Totals(samples.rename({"position": benchmark.columns.sample_key}), tallies=tallies)
        return score_records(benchmark, ((str(k), rows) for k, rows in records.items()), totals)

    def read(self, batch: Batch) -> Batch:
        """From the tables of `PackedBoxes` to a checked batch, as `read_boxes` would give it."""

        def checked(side: str, rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.hstack([batch.samples["sample"].gather(rows["sample_index"])])
            self.refuse_blocked(self.check_rows(rows, pl.format(side + " row {}", "row")))
            self.refuse_blocked([check_crowding(rows.group_by("sample").len("rows"), side)])
            return rows.drop("sample_index")

        labels = checked("truth", batch.labels)
        return replace(batch, labels=labels, predictions=checked("predictions", batch.predictions))

    def check_rows(self, rows: pl.DataFrame, place: pl.Expr) -> Iterable[Finding]:
        """The checks on the labels, or on the predictions. `place` names a row in a message."""
        return check_boxes(rows, place)

    def match(self, benchmark: BoxBenchmark[D], batch: Batch) -> pl.DataFrame:
        """The records to keep. To save memory, leave out what the benchmark's metrics ignore."""
        return benchmark.match_boxes(batch)

    def _pack(self, predictions: Arrays, truth: Arrays) -> PackedUpdate:
        return PackedUpdate(
            PackedBoxes("predictions", predictions, self.prediction_keys, self.classes),
            PackedBoxes("truth", truth, self.truth_keys, self.classes),
        )

    def _add(self, update: PackedUpdate, **of_samples: NDArray[Any]) -> None:
        """The state changes only once every batch is matched, so a refused update leaves none."""
        placed = "position" in of_samples
        self._keep([self._match(batch, placed) for batch in update.batches(**of_samples)])

    def _keep(self, parts: Sequence[Matched]) -> None:
        super()._keep(parts)
        if len(self._parts) > _MOST_PARTS:
            self._join_parts()

    def _match(self, batch: Batch, placed: bool) -> Matched:
        benchmark = metrics_only(self.benchmark)(self.settings)
        names, samples = batch.samples["sample"], batch.samples.drop("sample")
        batch = apply_steps(benchmark, self.read(batch))
        self.refuse_blocked(batch.findings)
        # The user's own metrics may name any column of the whole records.
        records = benchmark.match(batch) if self.settings.metrics else self.match(benchmark, batch)
        if benchmark.columns.sample_key == "sample":
            rows = records["sample"].cast(pl.Enum(names)).to_physical()
            records = records.with_columns(sample=samples["position"].gather(rows))
        return Matched(_tables(records), samples, len(samples) if placed else 0, batch.tallies)

    def _join_parts(self) -> Matched:
        """Makes the state one part, with its records by class. Large tables are not copied."""
        key, first = self.benchmark.columns.sample_key, 0
        tables, tallies = defaultdict[str | None, list[pl.DataFrame]](list), Counter[str]()
        samples = [pl.DataFrame(schema={"position": pl.Int64, LABELLED: pl.Boolean})]
        for part in self._parts:
            shift = 0 if part.placed else first
            for name, rows in part.records.items():
                tables[name].append(_shifted(rows, key, shift))
            samples.append(_shifted(part.samples, "position", shift))
            tallies.update(part.tallies)
            first += len(part.samples)
        if mixed := tables.pop(None, None):
            for name, rows in _by_class(pl.concat(mixed, how="diagonal", rechunk=True)).items():
                tables[name].append(rows)
        records = {name: pl.concat(each, how="diagonal") for name, each in tables.items()}
        placed = sum(part.placed for part in self._parts)
        joined = pl.concat(samples, how="diagonal", rechunk=True)
        self._parts = [Matched(records, joined, placed, tallies)]
        return self._parts[0]

    def _to_plain(self, part: Matched) -> Any:
        records = {name: _to_arrow(rows) for name, rows in part.records.items()}
        return records, _to_arrow(part.samples), part.placed, dict(part.tallies)

    def _from_plain(self, plain: Any) -> Matched:
        streams, samples, placed, tallies = plain
        records = {name: pl.read_ipc_stream(each) for name, each in streams.items()}
        return Matched(records, pl.read_ipc_stream(samples), placed, tallies)

    def _from_old(self, old: Any) -> Iterable[Matched]:
        """The first releases kept a table of records, with the caller's numbers for the samples."""
        sample = old["sample"].cast(pl.Int64).rank("dense").cast(pl.Int64) - 1
        samples = pl.DataFrame({"position": sample.unique().sort(), LABELLED: True})
        return [Matched(_tables(old.with_columns(sample)), samples, 0, {})]


def _to_arrow(table: pl.DataFrame) -> bytes:
    """An Arrow IPC stream, which is a standard that no version of Polars changes."""
    return table.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()


def _tables(records: pl.DataFrame) -> dict[str | None, pl.DataFrame]:
    """Categories become text, since Polars would pickle them in a form of its own."""
    tables = _by_class(records) if records.height > _MOST_MIXED_RECORDS else {None: records}
    categories = cs.enum() | cs.categorical()
    return {name: rows.cast({categories: pl.String}) for name, rows in tables.items()}


def _by_class(records: pl.DataFrame) -> dict[str | None, pl.DataFrame]:
    tables = records.partition_by("class", include_key=False, as_dict=True)
    return {name: rows for (name,), rows in tables.items()}


def _shifted(rows: pl.DataFrame, key: str, shift: int) -> pl.DataFrame:
    if not shift:
        return rows
    return rows.clone().replace_column(rows.get_column_index(key), rows[key] + shift)

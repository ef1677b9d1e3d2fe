"""One class's view in memory, as narrow as it can be, and the parts of it that are scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.ranking import Draws, Ranked, best_first
from highbeam.detection.repeated import Resampled, count_of
from highbeam.detection.view import IS_LABEL, Matching

Rows = Indices | slice
Columns = Sequence[pl.Expr | str]

ALL = slice(None)
_IGNORED = -1


class Outcomes(NamedTuple):
    """One matching. `states` (N,) is 1 for a hit, 0 for a false positive and -1 for neither.

    Each of the K hits has its rank, the label that it took or -1, and a column of `values`.
    `counted` and `found` mark labels.
    """

    states: NDArray[np.int8]
    ranks: Indices
    taken: Indices
    values: Floats
    counted: Mask
    found: Mask


@dataclass(frozen=True)
class ClassRecords:
    """N predictions in rank order, with their `scores` and their rows of the run's `samples`.

    The tables hold the columns that were asked for. `hits` are the predictions that are true in any
    matching, with their `rank`.
    """

    scores: Floats
    samples: Indices
    label_samples: Indices
    outcomes: Mapping[str, Outcomes]
    predictions: pl.DataFrame
    hits: pl.DataFrame
    labels: pl.DataFrame
    in_truth: Mask = field(default_factory=lambda: np.ones(1, bool))
    """Which of the run's samples the truth lists."""
    own: Any = None
    """What a benchmark that overrides `load` has worked out for its `score`."""

    @property
    def main(self) -> Outcomes:
        return next(iter(self.outcomes.values()))


@dataclass(frozen=True)
class Part:
    """A class, or some of its objects. `part[name]` is its ranking in the matching of that name."""

    records: ClassRecords
    predictions: Callable[[str], Rows] = lambda _: ALL
    labels: Rows = field(default_factory=lambda: ALL)
    by_object: bool = False
    """Whether it holds just some of a sample's objects, as a distance band does."""
    samples: Rows = field(default_factory=lambda: ALL)
    resampled: Resampled = None

    @cached_property
    def main(self) -> Ranked:
        return self._ranking(next(iter(self.records.outcomes)))

    def sample_copies(self) -> Floats:
        return sample_copies(self.records.in_truth, self.samples, self.resampled)

    def __getitem__(self, matching: str) -> Ranked:
        is_main = self.records.outcomes[matching] is self.records.main
        return self.main if is_main else self._ranking(matching)

    def _ranking(self, matching: str) -> Ranked:
        records, rows = self.records, self.predictions(matching)
        outcomes = records.outcomes[matching]
        states, counted, values = (
            outcomes.states[rows],
            outcomes.counted[self.labels],
            outcomes.values,
        )
        if states.min(initial=0) == _IGNORED:
            kept = np.flatnonzero(states != _IGNORED)
            rows, states = kept if isinstance(rows, slice) else rows[kept], states[kept]
        hits, draws = states.view(np.bool_), None
        if len(values) and not isinstance(rows, slice):
            values = values.take(outcomes.ranks.searchsorted(rows[hits]), axis=1)
        if self.resampled:
            units, weights = self.resampled
            labelled = records.label_samples[self.labels][counted]
            draws = Draws(units.take(records.samples[rows]), units.take(labelled), weights)
        return Ranked(records.scores[rows], hits, int(np.count_nonzero(counted)), values, draws)


def listed_in_truth(samples: pl.DataFrame) -> Mask:
    """A run has the column `labelled` only if it scores samples that the truth does not list."""
    return samples["labelled"].to_numpy() if "labelled" in samples else np.ones(len(samples), bool)


def sample_copies(in_truth: Mask, samples: Rows, resampled: Resampled) -> Floats:
    """How many (R,) of these samples the truth lists. A model must not decide a denominator."""
    return count_of(np.arange(len(in_truth))[samples][in_truth[samples]], resampled)


def load_class(
    rows: pl.LazyFrame,
    samples: pl.Series,
    matchings: Mapping[str, Matching],
    *,
    later_first: bool = False,
    of_predictions: Columns = (),
    of_hits: Columns = (),
    of_labels: Columns = (),
) -> ClassRecords:
    """Reads what the matchings need of one class's `rows`, and the further columns of each table.

    `samples` is the column by which rows name their sample. Equal scores rank by sample and row:
    names in the order of `samples`, and numbers by their value.
    """
    states = [
        each.hit.cast(pl.Int8).fill_null(_IGNORED).alias(f"state {name}")
        for name, each in matchings.items()
    ]
    partners = [
        pl.struct(
            each.match.alias("match"), *(v.alias(str(n)) for n, v in enumerate(each.values))
        ).alias(f"partner {name}")
        for name, each in matchings.items()
    ]
    predicted = rows.filter(~IS_LABEL)
    ever_hit = predicted.filter(pl.any_horizontal(each.hit for each in matchings.values()))
    predictions, hits = (
        _in_rank_order(*_read(chosen, samples, ["score", *columns]), later_first=later_first)
        for chosen, columns in (
            (predicted, [*states, *of_predictions]),
            (ever_hit, [*partners, *of_hits]),
        )
    )
    labels = _read(rows.filter(IS_LABEL), samples, [*states, *of_labels])[0].rechunk()

    of_each = {name: predictions[f"state {name}"].to_numpy() for name in matchings}
    ranks = np.flatnonzero(reduce(np.maximum, of_each.values()) == 1)
    label_keys, outcomes = _keys(labels["sample_index"], labels["row"]), {}
    by_key = np.argsort(label_keys, kind="stable")
    for name, own in of_each.items():
        among = np.flatnonzero(own[ranks] == 1)
        match, *values = hits[f"partner {name}"].struct.unnest()[among]
        keys = _keys(hits["sample_index"][among], match.fill_null(0))
        taken = np.append(by_key, -1)[label_keys.searchsorted(keys, sorter=by_key)]
        labelled = labels[f"state {name}"].to_numpy()
        outcomes[name] = Outcomes(
            own,
            ranks[among],
            np.where(match.is_null(), -1, taken),
            np.array([each.cast(pl.Float64).to_numpy() for each in values]),
            labelled != _IGNORED,
            labelled == 1,
        )
    return ClassRecords(
        predictions["score"].to_numpy(),
        predictions["sample_index"].to_numpy(),
        labels["sample_index"].to_numpy(),
        outcomes,
        predictions.drop("row"),
        hits.drop(f"partner {name}" for name in matchings).with_columns(rank=pl.Series(ranks)),
        labels,
        np.ones(len(samples), bool),
    )


def _read(rows: pl.LazyFrame, samples: pl.Series, columns: Columns) -> tuple[pl.DataFrame, Indices]:
    """The columns with `row` and `sample_index`, and their order by sample and row."""
    sample = pl.col(samples.name).alias("sample_index")
    if samples.dtype == pl.String:
        sample, samples = (
            sample.cast(pl.Enum(samples)).to_physical(),
            pl.Series(range(len(samples))),
        )
    table = rows.select(sample, pl.col("row").cast(pl.UInt32), *columns).collect()
    known = samples.to_numpy()
    index = np.argsort(known).astype(np.min_scalar_type(len(known)))
    places = known[index].searchsorted(table.drop_in_place("sample_index").to_numpy())
    table.insert_column(0, pl.Series("sample_index", index.take(places)))
    places <<= 32
    places += table["row"].to_numpy()
    return table, np.argsort(places, kind="stable").astype(np.int32)


def _in_rank_order(table: pl.DataFrame, given: Indices, *, later_first: bool) -> pl.DataFrame:
    table.insert_column(0, table.drop_in_place("score").rechunk())
    order = pl.Series(best_first(table["score"].to_numpy(), given[::-1] if later_first else given))
    # Column by column, since a second copy of the largest class would set a run's peak memory.
    return pl.DataFrame([table.drop_in_place(name).rechunk()[order] for name in table.columns])


def _keys(samples: pl.Series, rows: pl.Series) -> Indices:
    return np.asarray((samples.to_numpy().astype(np.int64) << 32) + rows.to_numpy(), np.int64)

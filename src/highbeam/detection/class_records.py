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
from highbeam.detection.view import IS_LABEL, LABELLED, Matching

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
    in_truth: Mask
    """Which of the run's samples the truth lists."""
    own: Any = None
    """What a benchmark that overrides `load` has worked out for its `score`."""

    @property
    def main_name(self) -> str:
        return next(iter(self.outcomes))

    @property
    def main(self) -> Outcomes:
        return self.outcomes[self.main_name]


@dataclass(frozen=True)
class Part:
    """A class, or some of its objects. `part[name]` is its ranking in the matching of that name.

    `predictions` gives their rows in a matching, since a hit goes with the label that it took.
    """

    records: ClassRecords
    predictions: Callable[[str], Rows] = lambda _: ALL
    labels: Rows = field(default_factory=lambda: ALL)
    by_object: bool = False
    """Whether it holds just some of a sample's objects, as a distance band does."""
    samples: Rows = field(default_factory=lambda: ALL)
    resampled: Resampled = None

    @cached_property
    def main(self) -> Ranked:
        return self._ranking(self.records.main_name)

    @property
    def main_predictions(self) -> Rows:
        return self.predictions(self.records.main_name)

    def sample_copies(self) -> Floats:
        return sample_copies(self.records.in_truth, self.samples, self.resampled)

    def __getitem__(self, matching: str) -> Ranked:
        return self.main if matching == self.records.main_name else self._ranking(matching)

    def _ranking(self, matching: str) -> Ranked:
        records, rows = self.records, self.predictions(matching)
        outcomes = records.outcomes[matching]
        states, values = outcomes.states[rows], outcomes.values
        counted = outcomes.counted[self.labels]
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
    """Which of the samples the truth lists."""
    return samples[LABELLED].to_numpy() if LABELLED in samples else np.ones(len(samples), bool)


def sample_copies(in_truth: Mask, samples: Rows, resampled: Resampled) -> Floats:
    """How many (R,) of these samples the truth lists. A model must not decide a denominator."""
    return count_of(np.arange(len(in_truth))[samples][in_truth[samples]], resampled)


def load_class(
    rows: pl.LazyFrame,
    samples: pl.DataFrame,
    key: str,
    matchings: Mapping[str, Matching],
    *,
    later_first: bool,
    of_predictions: Columns = (),
    of_hits: Columns = (),
    of_labels: Columns = (),
) -> ClassRecords:
    """Reads what the matchings need of one class's `rows`, and the further columns of each table.

    Rows name their sample in the column `key`. Equal scores rank by sample and row, or the reverse
    if `later_first`: names in the order of `samples`, and numbers by their value.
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
    predictions = _read_ranked(predicted, samples[key], [*states, *of_predictions], later_first)
    hits = _read_ranked(ever_hit, samples[key], [*partners, *of_hits], later_first)
    labels = _read(rows.filter(IS_LABEL), samples[key], [*states, *of_labels])[0].rechunk()

    by_matching = {name: predictions[f"state {name}"].to_numpy() for name in matchings}
    ranks = np.flatnonzero(reduce(np.maximum, by_matching.values()) == 1)
    label_keys, outcomes = _keys(labels["sample_index"], labels["row"]), {}
    by_key = np.argsort(label_keys, kind="stable")
    for name, predicted_states in by_matching.items():
        among = np.flatnonzero(predicted_states[ranks] == 1)
        match, *values = hits[f"partner {name}"].struct.unnest()[among]
        keys = _keys(hits["sample_index"][among], match.fill_null(0))
        taken = np.append(by_key, -1)[label_keys.searchsorted(keys, sorter=by_key)]
        label_states = labels[f"state {name}"].to_numpy()
        outcomes[name] = Outcomes(
            states=predicted_states,
            ranks=ranks[among],
            taken=np.where(match.is_null(), -1, taken),
            values=np.array([each.cast(pl.Float64).to_numpy() for each in values]),
            counted=label_states != _IGNORED,
            found=label_states == 1,
        )
    return ClassRecords(
        predictions["score"].to_numpy(),
        predictions["sample_index"].to_numpy(),
        labels["sample_index"].to_numpy(),
        outcomes,
        predictions.drop("row"),
        hits.drop(f"partner {name}" for name in matchings).with_columns(rank=pl.Series(ranks)),
        labels,
        listed_in_truth(samples),
    )


def _read(rows: pl.LazyFrame, samples: pl.Series, columns: Columns) -> tuple[pl.DataFrame, Indices]:
    """The columns with `row` and `sample_index`, and their order by sample and row."""
    sample = pl.col(samples.name).alias("sample_index")
    if samples.dtype == pl.String:
        sample = sample.cast(pl.Enum(samples)).to_physical()
        samples = pl.Series(range(len(samples)))
    table = rows.select(sample, pl.col("row").cast(pl.UInt32), *columns).collect()
    known = samples.to_numpy()
    index = np.argsort(known).astype(np.min_scalar_type(len(known)))
    places = known[index].searchsorted(table.drop_in_place("sample_index").to_numpy())
    table.insert_column(0, pl.Series("sample_index", index.take(places)))
    places <<= 32
    places += table["row"].to_numpy()
    return table, np.argsort(places, kind="stable").astype(np.int32)


def _read_ranked(
    rows: pl.LazyFrame, samples: pl.Series, columns: Columns, later_first: bool
) -> pl.DataFrame:
    """Predictions with their `score` and the columns of `_read`, best first."""
    table, given = _read(rows, samples, ["score", *columns])
    table.insert_column(0, table.drop_in_place("score").rechunk())
    order = pl.Series(best_first(table["score"].to_numpy(), given[::-1] if later_first else given))
    # Column by column, since a second copy of the largest class would set a run's peak memory.
    return pl.DataFrame([table.drop_in_place(name).rechunk()[order] for name in table.columns])


def _keys(samples: pl.Series, rows: pl.Series) -> Indices:
    """A number for each object that sorts by its sample, and then by its row."""
    return np.asarray((samples.to_numpy().astype(np.int64) << 32) + rows.to_numpy(), np.int64)

"""One class's match records as the ranked arrays that every curve starts from."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.geometry import Floats, Mask
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings

RANK_ORDER = ("score", "position", "row")


@dataclass(frozen=True)
class Ranking:
    """N predictions of one class, best first, and the number of its labels.

    `hits` is (thresholds, N). `errors` is (5, K), for the K hits at `dist_th_tp` in the same order.
    """

    scores: Floats
    hits: Mask
    errors: Floats
    labels: int


def in_rank_order(records: pl.LazyFrame) -> pl.DataFrame:
    """By descending score. On equal scores the later box goes first, as in the devkit.

    Later is by the sample's position, and then by the box's own. Half-precision scores tie so
    often that this moves mAP in the fourth digit.
    """
    table = records.collect()
    order = _best_first(*(table[name].to_numpy() for name in RANK_ORDER))
    # Column by column, since a second copy of the largest class would set a run's peak memory.
    return pl.DataFrame([table.drop_in_place(name).rechunk()[order] for name in table.columns])


def _best_first(scores: Floats, positions: Indices, rows: Indices) -> Indices:
    as_given = np.lexsort((rows, positions))
    # A stable sort of floats takes five times as long as these two unstable ones. The second
    # puts each run of equal scores back in the given order.
    scores = scores[as_given]
    by_score = np.argsort(scores)
    runs = np.cumsum(np.diff(scores[by_score], prepend=-np.inf) != 0)
    rising: Indices = np.sort(runs * len(scores) + by_score) - runs * len(scores)
    return as_given.take(rising[::-1])


def rank_predictions(
    records: pl.LazyFrame, settings: NuScenesSettings, *extra: str
) -> pl.DataFrame:
    """The predictions in rank order, with the columns that a `Ranking` needs and `extra`."""
    columns = [*RANK_ORDER, *map(match_column, settings.dist_ths), *ERRORS, *extra]
    return in_rank_order(records.filter(kind="prediction").select(columns))


def to_ranking(ranked: pl.DataFrame, labels: int, settings: NuScenesSettings) -> Ranking:
    hits = np.array([ranked[match_column(t)].is_not_null().to_numpy() for t in settings.dist_ths])
    errors = ranked.select(ERRORS).filter(hits[tp_row(settings)]).to_numpy().T
    return Ranking(ranked["score"].to_numpy(), hits, errors, labels)


def tp_row(settings: NuScenesSettings) -> int:
    """The row of `Ranking.hits` for `dist_th_tp`."""
    return settings.dist_ths.index(settings.dist_th_tp)


def sample_rows(samples: pl.DataFrame, positions: pl.Series) -> Indices:
    """The rows of `samples` that the records' `position`s stand for."""
    known = samples["position"].to_numpy()
    rows = np.zeros(known.max(initial=0) + 1, np.int64)
    rows[known] = np.arange(len(known))
    return rows.take(positions.to_numpy())

"""One class's match records as the ranked arrays that every curve starts from."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.metrics.center_distance.geometry import Floats, Mask
from highbeam.metrics.pairs import Indices
from highbeam.schemas.nuscenes.columns import match_column
from highbeam.schemas.nuscenes.settings import ERRORS, NuScenesSettings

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


def rank_predictions(
    records: pl.LazyFrame, settings: NuScenesSettings, *extra: str
) -> pl.DataFrame:
    """The predictions by descending score, with the columns that a `Ranking` needs and `extra`.

    On equal scores the later box goes first, as in the devkit: by its sample's position, and then
    its own. Half-precision scores tie so often that this moves mAP in the fourth digit.
    """
    return (
        records.filter(kind="prediction")
        .select(*RANK_ORDER, *map(match_column, settings.dist_ths), *ERRORS, *extra)
        .collect()
        .sort(RANK_ORDER, descending=True)
    )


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

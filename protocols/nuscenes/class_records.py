"""One class's match records in memory, as the slices and the diagnosis read them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.geometry import Floats
from highbeam.protocols.nuscenes.matching import COMPARED
from highbeam.protocols.nuscenes.ranking import (
    Ranking,
    rank_predictions,
    sample_rows,
    to_ranking,
    tp_row,
)
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings

_OF_LABELS = (
    *("position", "row", "range_m", "visibility", "points", *COMPARED),
    *("diagnosis", "misplaced_score", "confused_score", "confused_with"),
)


@dataclass(frozen=True)
class ClassRecords:
    """`predictions` are in rank order. Both tables have `sample_row`, a row of the run's samples.

    `taken` has, for each threshold, the row in `labels` that each hit took, in rank order.
    """

    predictions: pl.DataFrame
    labels: pl.DataFrame
    ranking: Ranking
    taken: list[Indices]

    def found_scores(self, settings: NuScenesSettings) -> Floats:
        """For each label, the score of its match at `dist_th_tp`, or minus infinity."""
        row, scores = tp_row(settings), np.full(self.labels.height, -np.inf)
        scores[self.taken[row]] = self.ranking.scores[self.ranking.hits[row]]
        return scores


def load_class(
    records: pl.LazyFrame, samples: pl.DataFrame, settings: NuScenesSettings
) -> ClassRecords:
    predictions, labels = (
        table.with_columns(sample_row=pl.Series(sample_rows(samples, table["position"])))
        for table in (
            rank_predictions(records, settings, "range_m", "diagnosis"),
            records.filter(kind="label").select(_OF_LABELS).collect().sort("position", "row"),
        )
    )
    ranking = to_ranking(predictions, labels.height, settings)
    stride = int(labels["row"].to_numpy().max(initial=0)) + 1
    keys = (labels["position"] * stride + labels["row"]).to_numpy()
    position = predictions["position"].to_numpy()
    taken = [
        keys.searchsorted(
            position[hits] * stride + predictions[match_column(threshold)].drop_nulls().to_numpy()
        )
        for threshold, hits in zip(settings.dist_ths, ranking.hits, strict=True)
    ]
    return ClassRecords(predictions.drop(ERRORS), labels, ranking, taken)

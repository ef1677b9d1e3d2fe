"""From the match records to AP, the five errors, NDS and their names."""

import time
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.pairs import Floats
from highbeam.detection.protocol import Detection, Metrics
from highbeam.detection.ranking import Ranking
from highbeam.detection.view import Matching, Slicing, bands, from_the_vehicle
from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.filters import LABELS_WITH_ATTRIBUTE
from highbeam.protocols.nuscenes.matching import COMPARED, match_errors
from highbeam.protocols.nuscenes.repeated_curves import repeated_figures
from highbeam.protocols.nuscenes.report import present
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import ERROR, FRACTION, Scale, Scores, Totals
from highbeam.schemas.bootstrap import Replicates

POINT_COUNTS = (5, 20, 100)
SPEEDS = (0.2, 2.0, 8.0)


class NuScenesProtocol(Detection[NuScenesSettings]):
    """On equal scores the later box goes first, as in the devkit: by the sample's position, and
    then by its own. Half-precision scores tie so often that this moves mAP in the fourth digit."""

    sample_key, later_first = "position", True
    sample_columns = ("night", "rain", "location", "scene")
    internal_columns = ("position", "ego_x", "ego_y", "ego_yaw", "stored_index")
    label_columns = ("x", "y", "z", "range_m", "points", "visibility", "token")
    compared_columns = COMPARED
    shared_columns = ("x", "y", "z", "yaw", "vx", "vy", "speed", "range_m", "attribute")

    pool_unnamed = True
    if_unnamed = (
        "The truth does not name every sample's scene. The frames of a drive are not "
        "independent, so those samples count as one scene."
    )
    found = "matched at the true-positive distance"
    class_metric = "map_{}"

    def __init__(self, settings: NuScenesSettings) -> None:
        super().__init__(settings)
        self.on, self.near = (f"within {m:g} m" for m in (settings.dist_th_tp, settings.near_m))
        self.recall_metric = f"recall_{settings.dist_th_tp}"
        self.skips_unlabelled = settings.mean_over == "labelled"
        self._started = time.perf_counter()

    def box(self, samples: pl.DataFrame) -> dict[str, pl.Expr]:
        speed = (pl.col("vx") ** 2 + pl.col("vy") ** 2).sqrt()
        return from_the_vehicle(samples, "position") | {
            "distance": pl.col("range_m"),
            "speed": speed,
        }

    def reach(self, name: str) -> float:
        return self.settings.class_range[name]

    def matchings(self) -> dict[str, Matching]:
        main = self.settings.dist_th_tp
        return {
            str(each): Matching(match.is_not_null(), match, [*map(pl.col, ERRORS)] * (each == main))
            for each in (main, *self.settings.dist_ths)
            for match in [pl.col(match_column(each))]
        }

    def slicings(self) -> list[Slicing]:
        points = bands(pl.col("points"), POINT_COUNTS)
        speed = bands(pl.col("speed"), SPEEDS)
        return [
            *super().slicings(),
            Slicing("visibility", pl.col("visibility"), labels_only=True),
            Slicing("points", points, labels_only=True, title="lidar and radar points"),
            Slicing("speed", speed, labels_only=True, title="speed, metres a second"),
        ]

    def classes(self, _: Collection[str], /) -> Sequence[str]:
        return self.settings.classes

    def average_precision(self, ranking: Ranking) -> Floats:
        return self._figures(ranking)[0]

    def score(self, name: str, part: Part) -> Replicates:
        """A class with no label or no hit has AP 0 and errors of 1."""
        main, undefined = self.settings.dist_th_tp, self.settings.undefined_errors.get(name, ())
        each = {
            threshold: self._figures(part[str(threshold)]) for threshold in self.settings.dist_ths
        }
        aps = {f"ap_{threshold}_{name}": figures[0] for threshold, figures in each.items()}
        errors = {
            f"{error}_{main}_{name}": value * np.nan if error in undefined else value
            for error, value in zip(ERRORS, each[main][1:], strict=True)
        }
        return {**aps, f"map_{name}": np.asarray(sum(aps.values()) / len(aps)), **errors}

    def _figures(self, ranking: Ranking) -> Sequence[Floats]:
        """AP, and then the mean of each error that the ranking has."""
        if ranking.draws:
            return repeated_figures(ranking, ranking.draws, self.settings)
        curve = curves.precision_curve(ranking.scores, ranking.hits, ranking.labels)
        figures = [curves.average_precision(curve.precision[None], self.settings)]
        if len(ranking.values):
            errors = curves.error_curves(curve, ranking.scores[ranking.hits], ranking.values)
            figures += list(curves.mean_errors(curve, errors, self.settings)[:, None])
        return figures

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        """The means and NDS. An error that no class has is 1."""

        def mean(metric: str, default: float) -> Floats:
            known = mean_of_known(of[f"{metric}_{name}"] for name, of in by_class.items())
            return np.nan_to_num(known, nan=default, posinf=np.inf)

        main, weight, mean_ap = (
            self.settings.dist_th_tp,
            self.settings.mean_ap_weight,
            mean("map", 0),
        )
        errors = {f"m{error}_{main}": mean(f"{error}_{main}", 1) for error in ERRORS}
        points = weight * mean_ap + sum(np.maximum(0, 1 - each) for each in errors.values())
        return {"map": mean_ap, **errors, "nds": points / (weight + len(ERRORS))}

    def unsupported(self, totals: Totals) -> list[str]:
        if totals.tallies.get(LABELS_WITH_ATTRIBUTE):
            return []
        return [f"aae_{self.settings.dist_th_tp}_{name}" for name in self.settings.classes]

    def summarise(self, name: str, records: ClassRecords) -> curves.ClassCurves:
        """The records store the errors at `dist_th_tp` alone, but the devkit's details have all."""
        precisions, errors, whole = {}, {}, Part(records)
        for threshold in self.settings.dist_ths:
            ranking, outcomes = whole[str(threshold)], records.outcomes[str(threshold)]
            values = ranking.values if len(ranking.values) else np.empty((len(ERRORS), 0))
            if len(outcomes.ranks) and not len(ranking.values):
                hits = records.hits[records.hits["rank"].to_numpy().searchsorted(outcomes.ranks)]
                labels = records.labels.select(COMPARED)[outcomes.taken]
                values = np.array(list(match_errors(hits, labels, self.settings).values()))
            curve = curves.precision_curve(ranking.scores, ranking.hits, ranking.labels)
            precisions[threshold] = curve
            errors[threshold] = curves.error_curves(curve, records.scores[outcomes.ranks], values)
        counts = whole.main.labels, len(records.scores)
        return curves.ClassCurves(precisions, errors, *counts, time.perf_counter() - self._started)

    def report(
        self, metrics: Metrics, summaries: Mapping[str, curves.ClassCurves], totals: Totals
    ) -> Scores:
        return present(metrics, summaries, totals.facts.get("meta"), self.settings)


def scale(metric: str) -> Scale:
    return ERROR if metric.split("_")[0].removeprefix("m") in ERRORS else FRACTION

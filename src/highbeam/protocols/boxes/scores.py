"""From the match records to each class's average precision, and mAP."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import curves, view
from highbeam.detection.box_tables import BOX
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.diagnosis import Neighbours, neighbours_by_distance, neighbours_by_iou
from highbeam.detection.operating_points import at_score
from highbeam.detection.pairs import Floats
from highbeam.detection.protocol import Detection, Metrics
from highbeam.detection.ranking import Ranking, mean_over_hits
from highbeam.protocols.boxes.report import ClassSummary, curve_sections, precision_table
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.benchmark import ERROR, FRACTION, Scale, Scores, Totals
from highbeam.schemas.bootstrap import Replicates


class BoxProtocol(Detection[BoxSettings]):
    """With thresholds by class the mean is over exactly those, and one without labels scores 0.
    Otherwise such a class has no AP, and with no other class there is no mean."""

    label_columns = BOX
    shared_columns = (*BOX, "vx", "vy", "category")
    internal_columns = ("ego_x", "ego_y", "ego_yaw")
    found = "matched at the first threshold"

    def __init__(self, settings: BoxSettings) -> None:
        super().__init__(settings)
        self.skips_unlabelled = not settings.by_class
        if settings.by_distance:
            self.on, self.near = "within the threshold", "within twice the threshold"

    def box(self, samples: pl.DataFrame) -> dict[str, pl.Expr]:
        sizes = {"length": pl.col("dx"), "width": pl.col("dy"), "height": pl.col("dz")}
        return view.from_the_vehicle(samples, "sample") | sizes

    def matchings(self) -> dict[str, view.Matching]:
        errors = [*map(pl.col, ERRORS)] * self.settings.errors
        return {
            suffix: view.Matching(
                view.hit_of(f"outcome{suffix}"), pl.col(f"match{suffix}"), errors * (not number)
            )
            for number, suffix in enumerate(self.settings.suffixes)
        }

    def reach(self, name: str) -> float:
        return self.settings.class_range.get(name, inf)

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        settings = self.settings
        by_class = {name: settings.main_threshold(name) for name in labels["class"].unique()}
        needed = (
            labels["class"]
            .replace_strict(by_class, return_dtype=pl.Float64)
            .cast(pl.Float64)
            .to_numpy()
        )
        if settings.by_distance:
            return neighbours_by_distance(predictions, labels, needed)
        return neighbours_by_iou(
            predictions, labels, needed, from_above=settings.criterion == "iou_bev"
        )

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return list(self.settings.by_class or sorted(present))

    def score(self, name: str, part: Part) -> Replicates:
        """An error is the mean over the matches that have it."""
        metrics, ranking = dict(super().score(name, part)), part.main
        for error, values in zip(ERRORS * self.settings.errors, ranking.values, strict=False):
            metrics[f"{error.upper()}/{name}"] = mean_over_hits(ranking, values)
        return metrics

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        errors = {
            f"m{error}": mean_of_known(of[f"{error}/{name}"] for name, of in by_class.items())
            for error in map(str.upper, ERRORS * self.settings.errors)
        }
        return {**super().over_classes(by_class), **errors}

    def average_precision(self, ranking: Ranking) -> Floats:
        return curves.average_precision(ranking, self.settings.interpolation)

    def summarise(self, name: str, records: ClassRecords) -> ClassSummary:
        rankings = {suffix: Part(records)[suffix] for suffix in self.settings.suffixes}
        return ClassSummary(
            int(records.main.counted.sum()),
            len(records.scores),
            {suffix: curves.envelope(each) for suffix, each in rankings.items()},
            {suffix: at_score(each, -inf) for suffix, each in rankings.items()},
        )

    def report(
        self, metrics: Metrics, summaries: Mapping[str, ClassSummary], totals: Totals
    ) -> Scores:
        return replace(
            super().report(metrics, summaries, totals),
            tables=[precision_table(metrics, summaries, self.settings)],
            sections=curve_sections(summaries, self.settings),
        )


def scale(metric: str) -> Scale:
    return ERROR if metric.partition("/")[0].removeprefix("m").lower() in ERRORS else FRACTION

"""From the match records to each class's average precision, and mAP."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf

import polars as pl

from highbeam.detection import curves, view
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.operating_points import at_score
from highbeam.detection.pairs import Floats
from highbeam.detection.protocol import Detection, Metrics
from highbeam.detection.ranking import Ranking
from highbeam.protocols.boxes.report import ClassSummary, curve_sections, precision_table
from highbeam.protocols.boxes.settings import BOX, BoxSettings
from highbeam.schemas.benchmark import Scores, Totals


class BoxProtocol(Detection[BoxSettings]):
    """With `iou_per_class` the mean is over exactly its classes, and one without labels scores 0.
    Otherwise such a class has no AP, and with no other class there is no mean."""

    label_columns = BOX

    def __init__(self, settings: BoxSettings) -> None:
        super().__init__(settings)
        self.skips_unlabelled = not settings.iou_per_class

    def box(self, samples: pl.DataFrame) -> dict[str, pl.Expr]:
        return dict(zip(view.BOX, map(pl.col, BOX), strict=True))

    def matchings(self) -> dict[str, view.Matching]:
        return {
            suffix: view.Matching(view.hit_of(f"outcome{suffix}"), pl.col(f"match{suffix}"))
            for suffix in self.settings.suffixes
        }

    def min_iou(self, name: str) -> float:
        return (self.settings.iou_per_class or {}).get(name, self.settings.iou_thresholds[0])

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return list(self.settings.iou_per_class or sorted(present))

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

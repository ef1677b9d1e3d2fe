"""A box benchmark without its slices, diagnosis and page, for a training loop."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark, D
from highbeam.detection.class_records import Part
from highbeam.detection.scoring import run_metrics, score_part
from highbeam.schemas.benchmark import Scores, Totals


class MetricsOnly(BoxBenchmark[D]):
    """Stands before a benchmark's class. Its records need only the columns of the matchings."""

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return score_part(self, name, Part(self.load(self.objects(records), samples)))

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return Scores(run_metrics(self, summaries, self.unsupported(totals)), headline={})

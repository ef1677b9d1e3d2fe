"""A box benchmark without its slices, diagnosis and page, for a training loop."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark, D
from highbeam.detection.class_records import Part
from highbeam.detection.scoring import run_metrics, score_part
from highbeam.schemas.benchmark import Scores, Step, Totals

_RECOGNISERS = ("recognise mistakes", "check conventions")


class MetricsOnly(BoxBenchmark[D]):
    """Stands before a benchmark's class. Its records need only the columns of the matchings."""

    def steps(self) -> Mapping[str, Step[D]]:
        """A few samples of an untrained model can look like any mistake, so none is looked for."""
        return {name: step for name, step in super().steps().items() if name not in _RECOGNISERS}

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return score_part(self, name, Part(self.load(self.objects(records), samples)))

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return Scores(run_metrics(self, summaries, self.unsupported(totals)), headline={})


@cache
def metrics_only(benchmark: type[BoxBenchmark[Any]]) -> type[BoxBenchmark[Any]]:
    """The benchmark's class, with `MetricsOnly` before it."""
    return type(benchmark.__name__, (MetricsOnly, benchmark), {})

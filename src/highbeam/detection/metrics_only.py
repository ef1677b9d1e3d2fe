"""A box benchmark without its slices, diagnosis and page, for a training loop."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from highbeam.detection import own_values
from highbeam.detection.benchmark import BoxBenchmark, D
from highbeam.detection.class_records import Part
from highbeam.detection.scoring import run_metrics, score_part
from highbeam.schemas.benchmark import Scores, Step, Totals

_RECOGNISERS = "recognise mistakes"


class MetricsOnly(BoxBenchmark[D]):
    """A mixin that reduces a benchmark to its metrics. Its records then need only the columns of
    the matchings, unless the settings have `metrics` of the user's own."""

    def steps(self) -> Mapping[str, Step[D]]:
        """One update has too few samples to show a mistake, and looking would slow each."""
        return {name: step for name, step in super().steps().items() if name != _RECOGNISERS}

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        loaded = self.load(self.objects(records), samples)
        figures = score_part(self, name, Part(loaded))
        own = own_values.of_whole_class(self, records, samples) if self.settings.metrics else None
        return figures, own

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        figures = {name: each for name, (each, _) in summaries.items()}
        metrics = run_metrics(self, figures, self.unsupported(totals))
        if self.settings.metrics:
            own = {name: each for name, (_, each) in summaries.items()}
            metrics |= own_values.run_metrics(self, own, totals.samples)
        return Scores(metrics, headline={})


@cache
def metrics_only(benchmark: type[BoxBenchmark[Any]]) -> type[BoxBenchmark[Any]]:
    """The benchmark's class, with `MetricsOnly` mixed in."""
    return type(benchmark.__name__, (MetricsOnly, benchmark), {})

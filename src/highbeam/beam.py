"""Scoring as the last step of a Beam pipeline of your own."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import Any

import apache_beam as beam

from highbeam.formats.configuration import read_settings
from highbeam.formats.splits import locate_split
from highbeam.frames import PathLike
from highbeam.pipelines.evaluate.graph import build_evaluation
from highbeam.pipelines.launch import require_success
from highbeam.protocols.catalogue import find_benchmark
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.outcome import Outcome
from highbeam.storage import buckets, files, fingerprints
from highbeam.storage.runs import load_run
from highbeam.storage.staging import Staging
from highbeam.transforms.delivering import StorePredictions
from highbeam.transforms.evaluation import Evaluation

__all__ = ["Evaluate"]


class Evaluate(beam.PTransform):
    """Scores a bounded PCollection of `(sample id, Arrow table of that sample's predictions)`.

    It writes the run to `output`, and gives one element: the metrics by name. The arguments are
    those of `highbeam.evaluate`. Input that cannot be scored fails the pipeline with the reason.
    """

    def __init__(
        self,
        benchmark: str,
        *,
        truth: PathLike,
        output: PathLike,
        split: PathLike | None = None,
        config: PathLike | None = None,
        settings: Mapping[str, Any] | None = None,
        shards: int | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__()
        self._benchmark, self._overwrite = find_benchmark(benchmark), overwrite
        if not self._benchmark.write_predictions:
            raise InputError(f"Evaluate is for box benchmarks. Score {benchmark} from its files.")
        self._staging = staging = Staging(files.absolute(output))
        file = None if config is None else os.fspath(config)
        self._job = Job(
            truth=files.absolute(truth),
            predictions=staging.private("predictions"),
            split=locate_split(split),
            settings=read_settings(self._benchmark.settings, file, settings or {}),
            scratch=staging.private("scratch"),
            shards=shards,
            delivered=staging.private("delivered.json"),
        )

    def expand(self, predictions: beam.PCollection) -> beam.PCollection:
        staging, sources = self._staging, dict(self._benchmark.sources(self._job))
        del sources["predictions"]
        stamps = fingerprints.stamps(sources, staging.output)
        with staging.claim(overwrite=self._overwrite, inputs=chain(*sources.values())):
            evaluation = Evaluation(self._benchmark, self._job, staging, stamps)
        outcomes = build_evaluation(evaluation, predictions | StorePredictions(evaluation))
        return outcomes | beam.Flatten() | beam.Map(buckets.configured(_metrics), staging.output)


def _metrics(outcome: Outcome, output: str) -> dict[str, float | None]:
    require_success(outcome)
    return dict(load_run(output).metrics)

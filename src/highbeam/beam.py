"""Scoring as the last step of a Beam pipeline of your own."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import Any

import apache_beam as beam

from highbeam.driver.evaluation import Evaluation
from highbeam.driver.publishing import evaluation_workflow
from highbeam.driver.stores import InFiles
from highbeam.formats.configuration import read_settings
from highbeam.formats.splits import locate_split
from highbeam.frames import PathLike
from highbeam.pipelines.launch import require_success
from highbeam.protocols.catalogue import BenchmarkType, find_benchmark
from highbeam.schemas.abilities import Delivery
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.outcome import Outcome
from highbeam.storage import buckets, files, fingerprints
from highbeam.storage.runs import load_run
from highbeam.storage.staging import Staging
from highbeam.transforms.delivering import StorePredictions
from highbeam.transforms.stages import RunWorkflow

__all__ = ["Evaluate"]


class Evaluate(beam.PTransform):
    """Scores a bounded PCollection of `(sample id, Arrow table of that sample's predictions)`.

    It writes the run to `output`, and gives one element: the metrics by name. The arguments are
    those of `highbeam.evaluate`. Input that cannot be scored fails the pipeline with the reason.
    """

    def __init__(
        self,
        benchmark: str | BenchmarkType,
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
        kind, self._overwrite = find_benchmark(benchmark), overwrite
        if not issubclass(kind, Delivery):
            raise InputError(f"Evaluate is for box benchmarks. Score {kind.name} from its files.")
        self._staging = staging = Staging(files.absolute(output))
        file = None if config is None else os.fspath(config)
        self._job = Job(
            truth=files.absolute(truth),
            predictions=staging.private("predictions"),
            split=locate_split(split),
            settings=read_settings(kind.Settings, file, settings or {}),
            scratch=staging.private("scratch"),
            shards=shards,
            delivered=staging.private("delivered.json"),
        )
        self._benchmark = kind(self._job.settings)

    def expand(self, predictions: beam.PCollection) -> beam.PCollection:
        staging, sources = self._staging, dict(self._benchmark.sources(self._job))
        del sources["predictions"]
        stamps = fingerprints.stamps(fingerprints.list_inputs(sources, staging.output))
        with staging.claim(overwrite=self._overwrite, inputs=chain(*sources.values())):
            evaluation = Evaluation(self._benchmark, self._job, InFiles(staging))
        start = predictions | StorePredictions(self._benchmark, self._job, staging)
        outcome = start | RunWorkflow(evaluation_workflow(evaluation, staging, stamps))
        return outcome | beam.Map(buckets.configured(_metrics), staging.output)


def _metrics(outcome: Outcome, output: str) -> dict[str, float | None]:
    require_success(outcome)
    return dict(load_run(output).metrics)

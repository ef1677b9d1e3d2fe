"""Predictions that arrive as elements of a pipeline, stored as the files that a run reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import apache_beam as beam
import msgspec
import polars as pl

from highbeam.driver.stage import Carried, Stage
from highbeam.schemas.abilities import Delivery
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.storage import files
from highbeam.storage.staging import Staging
from highbeam.transforms.stages import RunStage

_PARTS = 64

_Table = tuple[str, bytes]
"""A sample's id, and its predictions as an Arrow file."""


class _Stored(NamedTuple):
    samples: Sequence[str]
    rows: int


class StorePredictions(beam.PTransform):
    """From pairs of a sample's id and its table to a run's start. Their order changes nothing."""

    def __init__(self, benchmark: Delivery, job: Job[Any], staging: Staging) -> None:
        super().__init__("Store predictions")
        self._parts, self._staging = max(job.shards or 0, _PARTS), staging
        self._stage = Stage(
            "store", partial(_list_samples, job), work=partial(_store, benchmark, job)
        )

    def expand(self, pairs: beam.PCollection) -> Any:
        tasks = pairs | beam.Map(_by_part, self._parts) | beam.GroupByKey() | beam.Map(_as_task)
        start = pairs.pipeline | beam.Create([Carried()])
        return start | RunStage(self._stage, self._staging, tasks)


def _by_part(pair: Any, parts: int) -> tuple[int, _Table]:
    """As bytes, since a pickled slice of an Arrow table takes the whole table along."""
    sample, table = pair
    content = pl.DataFrame(table).write_ipc(None).getvalue()
    return crc32(str(sample).encode()) % parts, (str(sample), content)


def _as_task(group: tuple[int, Iterable[_Table]]) -> tuple[int, Iterable[Carried]]:
    part, tables = group
    return part, [Carried((part, sorted(tables)), index=part)]


def _store(benchmark: Delivery, job: Job[Any], task: tuple[int, list[_Table]]) -> _Stored:
    part, contents = task
    ((sample, count),) = Counter(sample for sample, _ in contents).most_common(1)
    if count > 1:
        raise InputError(f"Sample {sample} arrived {count} times. Give one table per sample.")
    tables = {sample: pl.read_ipc(content) for sample, content in contents}
    benchmark.write_predictions(job.predictions, part, tables)
    return _Stored(list(tables), sum(map(len, tables.values())))


def _list_samples(job: Job[Any], _: None, stored: list[_Stored]) -> None:
    if not any(part.rows for part in stored):
        raise InputError("The pipeline delivered no prediction to score.")
    samples = sorted(sample for part in stored for sample in part.samples)
    files.write(str(job.delivered), msgspec.json.encode(samples))

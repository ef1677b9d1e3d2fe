"""Predictions that arrive as elements of a pipeline, stored as the files that a run reads."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any
from zlib import crc32

import apache_beam as beam
import msgspec
import polars as pl

from highbeam.schemas.errors import InputError
from highbeam.storage import files
from highbeam.transforms.elements import Delivered, Delivery, Start
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.steps import Outputs, Step

_PARTS = 64


class StorePredictions(beam.PTransform):
    """From pairs of a sample's id and its table to `Start`. No file depends on their order."""

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Store predictions")
        self._evaluation = evaluation

    def expand(self, pairs: beam.PCollection) -> Any:
        parts = max(self._evaluation.job.shards or 0, _PARTS)
        deliveries = pairs | beam.Map(_by_part, parts) | beam.GroupByKey() | beam.Map(_delivery)
        stored: Outputs = deliveries | Step("store", partial(_store, self._evaluation), Delivered)
        return stored._replace(main=pairs.pipeline | beam.Create([Start()])).then(
            Step(
                "list samples",
                partial(_list_samples, self._evaluation),
                Start,
                stored=beam.pvalue.AsList(stored.main),
                refused=beam.pvalue.AsList(stored.unreadable[0]),
            )
        )


def _by_part(pair: Any, parts: int) -> tuple[int, tuple[str, bytes]]:
    """As bytes, since a pickled slice of an Arrow table takes the whole table along."""
    sample, table = pair
    content = pl.DataFrame(table).write_ipc(None).getvalue()
    return crc32(str(sample).encode()) % parts, (str(sample), content)


def _delivery(group: Any) -> Delivery:
    return Delivery(sorted(group[1]), index=group[0])


def _store(evaluation: Evaluation, delivery: Delivery) -> Iterator[Delivered]:
    for sample, count in Counter(sample for sample, _ in delivery.tables).most_common(1):
        if count > 1:
            raise InputError(f"Sample {sample} arrived {count} times. Give one table per sample.")
    tables = {sample: pl.read_ipc(content) for sample, content in delivery.tables}
    if write := evaluation.benchmark.write_predictions:
        write(evaluation.job.predictions, delivery.index, tables)
    yield Delivered(list(tables), sum(map(len, tables.values())))


def _list_samples(
    evaluation: Evaluation, _: Start, stored: list[Delivered], refused: list[object]
) -> Iterator[Start]:
    if refused:
        return
    if not any(part.rows for part in stored):
        raise InputError("The pipeline delivered no prediction to score.")
    samples = sorted(sample for part in stored for sample in part.samples)
    files.write(str(evaluation.job.delivered), msgspec.json.encode(samples))
    yield Start()

"""Which columns of two logs are read, given their headers and the settings."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from highbeam.detection.box_tables import columns
from highbeam.detection.box_tables.logs import naming
from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.detection.box_tables.table import Source
from highbeam.formats.tables import Column
from highbeam.formats.tables.columns import locate
from highbeam.formats.tables.formats import peek_header

_KEYS = (columns.SAMPLE, columns.SCENE, columns.TIMESTAMP)
_EGO_Z = Column("ego_z", pl.Float64, required=False, of_sample=True)


class Logs(NamedTuple):
    """`names` is the setting `columns`, by each column's main name.

    `by_stamp` says of either table whether its frames have only a time, and no `sample`.
    """

    truth: Source
    predictions: Source
    by_time: bool
    names: dict[str, str]
    by_stamp: list[bool]


def open_logs(truth: Source, predictions: Source, settings: LogSettings) -> Logs:
    """The sources under the user's names, with the times and the samples that pairing needs."""
    known = [*truth.columns, *predictions.columns, *_KEYS, _EGO_Z]
    names = naming.users_names(settings.columns, known, "columns")
    own = naming.users_names(settings.prediction_columns, known, "prediction_columns")
    both = (truth, names), (predictions, names | own)
    if names or own:
        truth, predictions = (
            source._replace(header=peek_header(source.spans, naming.renamed(known, spelt)))
            for source, spelt in both
        )
        naming.require_used(names, [*truth.header, *predictions.header], "columns")
        naming.require_used(own, predictions.header or list(own.values()), "prediction_columns")
    keys = [
        locate(naming.renamed(_KEYS, spelt), source.header, source.path)
        for source, spelt in ((truth, names), (predictions, names | own))
    ]
    by_time = naming.pairs_by_time(settings, *keys)
    timed = [replace(columns.SCENE, required=True), columns.TIMESTAMP]
    of_truth: list[Column] = [_EGO_Z] if len(set(settings.frames)) > 1 else []
    of_predictions: list[Column] = []
    if by_time or settings.poses or settings.compensate_motion:
        of_truth += timed
        needed = by_time or settings.compensate_motion
        of_predictions += timed if by_time else [replace(columns.TIMESTAMP, required=needed)]

    def finished(source: Source, more: list[Column], spelt: dict[str, str], named: bool) -> Source:
        declared = naming.renamed(columns.declare(*source.columns, *more), spelt)
        spans = source.spans if named or not by_time else [*map(naming.TimedSpan, source.spans)]
        return source._replace(spans=spans, columns=declared)

    truth = finished(truth, of_truth, names, "sample" in keys[0])
    predictions = finished(predictions, of_predictions, names | own, "sample" in keys[1])
    return Logs(truth, predictions, by_time, names, [by_time and "sample" not in k for k in keys])

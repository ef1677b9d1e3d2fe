"""The nuScenes inputs in any of their forms: which files they are, their shards, and one shard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from highbeam.detection.box_tables.table import BoxTable
from highbeam.formats.splits import predicted_samples
from highbeam.formats.tables import Column, is_table
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.reading import truth as stored
from highbeam.protocols.nuscenes.reading.flat import LABEL_COLUMNS, flat_truth, index_flat
from highbeam.protocols.nuscenes.reading.predictions import (
    Boxes,
    PredictionIndex,
    index_predictions,
)
from highbeam.protocols.nuscenes.reading.serialised import read_serialised
from highbeam.protocols.nuscenes.reading.splits import narrow, refuse_partial_split
from highbeam.protocols.nuscenes.reading.tables import load_tables
from highbeam.protocols.nuscenes.reading.truth import LabelStore, Truth
from highbeam.protocols.nuscenes.reading.versions import TABLES, find_version, table_path
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import (
    check_label_attributes,
    check_labels,
    check_predictions,
)
from highbeam.quality.coverage import Coverage, check_truth_is_whole, cover
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, after, together
from highbeam.schemas.settings import TimeUnit
from highbeam.storage import files
from highbeam.storage.cache import Cache

PLANNING_ROUNDS = 2


@dataclass(frozen=True)
class NuScenesShard:
    samples: pl.DataFrame
    labels: LabelStore
    read_predictions: Callable[[], Boxes]


def truth_files(path: str, split: str | None) -> list[str]:
    """What is read of the truth. A data root also holds the sensor data, which is not."""
    if stored.is_prepared(path):
        return [files.join(path, name) for name in stored.read_manifest(path).files]
    if version := find_version(path, split):
        return [table_path(version, table) for table in TABLES]
    return [path]


def sources(job: Job[Any]) -> dict[str, list[str]]:
    return job.sources() | {"truth": truth_files(job.required_truth, job.split)}


def load_truth(
    path: str,
    split: str | None,
    scratch: str,
    store: str,
    *,
    ego_frame: bool = False,
    ego_channel: str | None = None,
    cache: Cache | None = None,
    columns: Sequence[Column] = LABEL_COLUMNS,
    unit: TimeUnit | None = None,
) -> Pending[Truth]:
    """The split's truth, from any of its forms. What is not yet prepared is written to `store`."""
    prepared = stored.is_prepared(path)
    version = None if prepared else find_version(path, split)
    table = not prepared and not version and is_table(path)
    if ego_frame and not table:
        raise InputError(f"frame=ego is for truth in a flat table, and {path} is not one.")
    if version:
        return load_tables(version, split, scratch, store, ego_channel, cache)
    if ego_channel:
        raise InputError(
            f"ego_channel is for truth in nuScenes tables, and {path} has its ego positions "
            "already. For prepared truth, set it when you prepare."
        )
    whole: Pending[Truth]
    if prepared:
        whole = stored.load_prepared(path)
    elif table:
        indexed = index_flat(path, columns, scratch, unit)
        whole = after(indexed, partial(flat_truth, store=store, ego_frame=ego_frame))
    elif files.is_file(path):
        whole = read_serialised(path, scratch, store)
    else:
        raise InputError(
            f"{path} holds no nuScenes truth. Give a data root with a folder of tables such as "
            "v1.0-trainval, the output of highbeam prepare, serialised boxes or a flat table."
        )
    return after(whole, partial(narrow, split=split, source=path))


def truth_of(
    job: Job[Any], columns: Sequence[Column] = LABEL_COLUMNS, unit: TimeUnit | None = None
) -> Pending[Truth]:
    """`columns` are those of a flat table, and `unit` is that of its times."""
    store, ego_frame = files.join(job.scratch, "truth"), job.settings.frame == "ego"
    truth = load_truth(
        job.required_truth,
        job.split,
        job.scratch,
        store,
        ego_frame=ego_frame,
        ego_channel=job.settings.ego_channel,
        cache=job.cache,
        columns=columns,
        unit=unit,
    )
    return truth if job.settings.partial_split else after(truth, refuse_partial_split)


def truth_in_table(job: Job[Any], table: BoxTable, *, ego_frame: bool) -> Truth:
    """As `truth_of`, for a flat table that is indexed already."""
    whole = flat_truth(table, files.join(job.scratch, "truth"), ego_frame=ego_frame)
    truth = narrow(whole, job.split, table.path)
    return truth if job.settings.partial_split else refuse_partial_split(truth)


def is_flat_truth(path: str, split: str | None) -> bool:
    return not stored.is_prepared(path) and not find_version(path, split) and is_table(path)


def check_ego_positions(samples: pl.DataFrame, source: str) -> Finding:
    located = pl.all_horizontal(~pl.col("ego_x", "ego_y").is_infinite()).fill_null(False)
    where = pl.format("{}: sample {}", pl.lit(source), "sample")
    return checks.NO_EGO_POSITION.test(samples, ~located, where)


def cover_truth(job: Job[Any], samples: pl.DataFrame, predicted: Sequence[str]) -> Coverage:
    """A flat table can be cut short and still be read, which the other forms of truth cannot."""
    scenes = dict(samples.select("sample", "scene").iter_rows())
    policy = job.settings.missing_samples
    coverage = cover(samples["sample"].to_list(), predicted, policy, job.predictions, scenes=scenes)
    if job.split or not is_flat_truth(job.required_truth, None):
        return coverage
    whole = check_truth_is_whole(scenes, predicted, None, job.predictions)
    return coverage._replace(findings=[*coverage.findings, whole])


def plan(job: Job[NuScenesSettings]) -> Pending[Plan]:
    return together(
        truth_of(job),
        index_predictions(job.predictions, job.scratch),
        then=partial(_cut, job),
    )


def _cut(job: Job[NuScenesSettings], truth: Truth, predictions: PredictionIndex) -> Plan:
    findings = [*truth.findings, *predictions.findings]
    if any(finding.blocks for finding in findings):
        return Plan([], findings)
    expected = truth.samples["sample"].to_list()
    predicted = predicted_samples(job, predictions.samples, expected)
    coverage = cover_truth(job, truth.samples, predicted)
    samples = truth.samples.drop("timestamp", strict=False)
    samples = samples.filter(pl.col("sample").is_in(coverage.samples))
    findings += [*coverage.findings, check_ego_positions(samples, job.required_truth)]

    # Equal scores are ordered by the sample's position. The devkit takes that from the submission,
    # except under a custom split, where it takes it from the truth.
    as_read = {key: n for n, key in enumerate(dict.fromkeys([*predicted, *expected]))}
    read_order = pl.col("sample").replace_strict(as_read, return_dtype=pl.Int64)
    samples = samples.with_columns(position="stored_index" if truth.custom_split else read_order)
    samples = samples.sort(read_order)
    per_shard = predictions.samples_per_shard if predictions.samples else samples.height
    parts = (samples[rows[0] : rows[-1] + 1] for rows in job.cut(range(samples.height), per_shard))
    return Plan(
        [NuScenesShard(part, truth.labels, predictions.reader(part["sample"])) for part in parts],
        findings,
        facts={"meta": predictions.meta},
        partial=truth.partial or coverage.partial,
    )


def read(job: Job[NuScenesSettings], shard: NuScenesShard) -> Batch:
    samples, settings = shard.samples.drop("stored_index"), job.settings
    labels = shard.labels.read(shard.samples["stored_index"]).drop("track", strict=False)
    boxes = shard.read_predictions()
    labelled, place = named(labels, samples), shard.labels.place
    findings = [
        *boxes.findings,
        *check_labels(labelled, place, settings),
        check_label_attributes(labelled, boxes.table, place, settings),
        *check_predictions(named(boxes.table, samples), samples.height, boxes.place, settings),
    ]
    unplaced = samples["ego_x"].is_nan().arg_true()
    if len(unplaced) and checks.RANGE_UNKNOWN.name not in settings.accept:
        lost = pl.col("sample_index").is_in(unplaced.cast(pl.Int64).implode())
        findings.append(checks.RANGE_NEEDED.test(named(boxes.table, samples), lost, boxes.place))
    return Batch(samples, labels, boxes.table, findings)


def named(boxes: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """With their `sample`, which a message needs."""
    return boxes.with_columns(samples["sample"].gather(boxes["sample_index"]))

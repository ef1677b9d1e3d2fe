"""KITTI's tracking files: one for each sequence, with one object in one frame on each line."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.plugin import Batch, InputError, Job, Plan, cover, list_files, read_split, read_text
from highbeam.tracking import IMAGE_BOX, MISSING_LABELS, TextRows, files_by_sample, stat

TYPES = (
    "Car",
    "Car_2",
    "Van",
    "Truck",
    "Pedestrian",
    "Person",
    "Cyclist",
    "Tram",
    "Misc",
    "DontCare",
)

MAX_FRAMES = 1_000_000

_BYTES_A_SHARD = 16 << 20
_LEAST_COLUMNS, _TYPE_COLUMN, _SCORE_COLUMN = 17, 2, 17
_OF_RESULTS = {"number": 0, "track": 1} | dict(zip(IMAGE_BOX, range(6, 10), strict=True))
_OF_LABELS = _OF_RESULTS | {"truncation": 3, "occlusion": 4, "y": 13, "x": 15}
_TYPE = pl.Enum([each.lower() for each in TYPES])


class SequenceFiles(NamedTuple):
    """`frames` is None where no sequence map gives their number."""

    name: str
    labels: str
    results: str | None
    frames: int | None


def label_folder(job: Job[Any]) -> str:
    return _folder(job.required_truth, "label_02", "training/label_02")


def plan(job: Job[Any]) -> Plan:
    folders = label_folder(job), _folder(job.predictions, "data")
    labels, results = (files_by_sample(each, {".txt"}, nested=False) for each in folders)
    if not labels:
        raise InputError(f"{job.truth} holds no label file such as 0001.txt. Give label_02.")
    wanted = sequence_map(job.split) if job.split else dict.fromkeys(labels)
    labelled = MISSING_LABELS.found(
        (
            f"{job.split}: {job.truth} has no {name[:100]}.txt"
            for name in wanted
            if name not in labels
        ),
        examined=len(wanted),
    )
    if labelled.blocks:
        return Plan([], [labelled])
    coverage = cover(sorted(wanted), results, job.settings.missing_samples, job.predictions)
    sequences = [SequenceFiles(n, labels[n], results.get(n), wanted[n]) for n in coverage.samples]
    size = sum(stat(path).size for each in sequences for path in filter(None, each[1:3]))
    shards = job.cut(sequences, _BYTES_A_SHARD * len(sequences) / max(size, 1))
    return Plan(shards, [labelled, *coverage.findings], partial=coverage.partial)


def sequence_map(path: str) -> dict[str, int | None]:
    """Each sequence's number of frames, from lines of `name empty first count`, or of names."""
    counts: dict[str, int | None] = {}
    for line in read_split(path):
        name, *rest = re.split(r"[\s,;]+", line)
        if rest and not (len(rest) > 2 and re.fullmatch(r"[0-9]{1,6}", rest[2])):
            raise InputError(
                f"{path}: {line[:100]!r} is not a sequence's name, `empty`, its first frame and "
                f"its number of frames, which must be below {MAX_FRAMES:,}."
            )
        count = int(rest[2]) if rest else None
        if counts.setdefault(name, count) != count:
            raise InputError(f"{path} gives sequence {name} two lengths. Keep one of them.")
    return counts


def read(sequences: Sequence[SequenceFiles], frame_rate_hz: float) -> Batch:
    """The boxes have their `scene`, their frame's `number` in it, and that sample's `place`."""
    samples, labels, predictions, start = [], [], [], 0
    for name, label_file, result_file, frames in sequences:
        sides = _objects(label_file, frames, is_truth=True), _objects(result_file, frames)
        if frames is None:
            frames = 1 + max(int(side["number"].to_numpy().max(initial=0)) for side in sides)
        for tables, side in zip((labels, predictions), sides, strict=True):
            tables.append(side.with_columns(scene=pl.lit(name), place=start + pl.col("number")))
        samples.append(pl.select(number=pl.int_range(frames)).with_columns(scene=pl.lit(name)))
        start += frames
    number = pl.col("number")
    table = pl.concat(samples).select(
        sample=pl.format("{}_{}", "scene", number.cast(pl.String).str.zfill(6)),
        scene="scene",
        time_s=number / frame_rate_hz,
    )
    whole = (pl.concat(each, rechunk=True) for each in (labels, predictions))
    described = {"track": pl.col("track").cast(pl.String), "class": pl.col("type").cast(pl.String)}
    boxes = (each.with_columns(table["sample"][each["place"]], **described) for each in whole)
    return Batch(table, *boxes)


def _objects(path: str | None, frames: int | None, *, is_truth: bool = False) -> pl.DataFrame:
    """Lines with a negative id are dropped, but for the labels' DontCare. `row` is the line."""
    text = TextRows(read_text(path) if path else "", path or "", delimited=True)
    text.refuse(
        text.widths < _LEAST_COLUMNS,
        lambda row: (
            f"{text.widths[row]} columns, and a tracking file has {_LEAST_COLUMNS}, or 18 with a "
            "score. They start with the frame, the id and the type."
        ),
    )
    columns = _OF_LABELS if is_truth else _OF_RESULTS
    numbers = {name: text.numbers(text.starts + column) for name, column in columns.items()}
    for name in (each for each in columns if each not in ("x", "y")):
        _require_finite(text, name, numbers[name])
    if is_truth:
        numbers["y"] = -numbers["y"]  # The camera's z is forward, and its x is to the right.
    else:
        numbers["score"], scored = np.full(len(text), np.nan), text.widths > _SCORE_COLUMN
        numbers["score"][scored] = text.numbers(text.starts[scored] + _SCORE_COLUMN)

    written = text.words(text.starts + _TYPE_COLUMN)
    kind = written.str.to_lowercase().cast(_TYPE, strict=False)
    region = (kind == "dontcare").fill_null(False).to_numpy() & is_truth
    tracked, frame = (numbers["track"] > -1) & ~region, numbers["number"]
    text.refuse(
        tracked & kind.is_null().to_numpy(),
        lambda row: f"the type {written[row][:60]!r} is none of {', '.join(TYPES)}. Rename it.",
    )
    end = MAX_FRAMES if frames is None else frames
    inside = (frame > -1) & (frame < end)
    text.refuse(
        tracked & ~inside,
        lambda row: f"frame {frame[row]:g} is outside 0 to {end - 1:,}. Frames count from 0.",
    )
    table = pl.DataFrame({"row": text.line_numbers(), "type": kind, **numbers}, nan_to_null=True)
    whole = [name for name in ("number", "track", "truncation", "occlusion") if name in columns]
    return table.filter(inside & (tracked | region)).cast(dict.fromkeys(whole, pl.Int64))


def _require_finite(text: TextRows, name: str, values: np.ndarray) -> None:
    """Beyond 2**53, two ids would be taken for one."""
    text.refuse(
        ~(np.abs(values) < 2**53),
        lambda row: f"{values[row]:g} is no usable {name.replace('number', 'frame')}.",
    )


def _folder(path: str, *usual: str) -> str:
    """The first of the usual folders below `path` that has files, or else `path`."""
    return next(filter(list_files, (f"{path.rstrip('/')}/{name}" for name in usual)), path)

"""KITTI's tracking files: one for each sequence, with one object in one frame on each line."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.plugin import Batch, InputError, Job, Plan, list_files, read_split, read_text
from highbeam.tracking import IMAGE_BOX, TextRows, cover_files, files_by_sample, stat

_VEHICLES = ("Car", "Car_2", "Van", "Truck", "Tram")
TYPES = (*_VEHICLES, "Pedestrian", "Person", "Cyclist", "Misc", "DontCare")
MAX_FRAMES = 100_000

_BYTES_A_SHARD = 16 << 20
_LEAST_COLUMNS, _TYPE_COLUMN, _SCORE_COLUMN = 17, 2, 17
_OF_RESULTS = {"number": 0, "track": 1} | dict(zip(IMAGE_BOX, range(6, 10), strict=True))
_OF_LABELS = _OF_RESULTS | {"truncation": 3, "occlusion": 4}
_LOWER_TYPES = [each.lower() for each in TYPES]
_TYPE_NUMBERS = {name: number for number, name in enumerate(_LOWER_TYPES)}

_Columns = dict[str, NDArray[Any]]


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
    coverage = cover_files(job, sorted(wanted), labels, results)
    sequences = [SequenceFiles(n, labels[n], results.get(n), wanted[n]) for n in coverage.samples]
    paths = (path for each in sequences for path in (each.labels, each.results) if path)
    size = sum(stat(path).size for path in paths)
    shards = job.cut(sequences, _BYTES_A_SHARD * len(sequences) / max(size, 1))
    return Plan(shards, coverage.findings, partial=coverage.partial)


def sequence_map(path: str) -> dict[str, int | None]:
    """Each sequence's number of frames, from lines of `name empty first count`, or of names."""
    counts: dict[str, int | None] = {}
    for line in read_split(path):
        name, *rest = re.split(r"[\s,;]+", line)
        if rest and not (len(rest) > 2 and re.fullmatch(r"0*[0-9]{1,5}", rest[2])):
            raise InputError(
                f"{path}: {line[:100]!r} is not a sequence's name, `empty`, its first frame and "
                f"its number of frames, which must be below {MAX_FRAMES:,}."
            )
        count = int(rest[2]) if rest else None
        if counts.setdefault(name, count) != count:
            raise InputError(f"{path} gives sequence {name} two lengths. Keep one of them.")
    return counts


def read(sequences: Sequence[SequenceFiles], frame_rate_hz: float) -> Batch:
    """The boxes also have their `scene`, their frame's `number` in it, and its `place` among the
    samples. Their `class` is the type in lower case."""
    labels = [_objects(each.labels, each.frames, is_truth=True) for each in sequences]
    predictions = [_objects(each.results, each.frames, is_truth=False) for each in sequences]
    lengths = np.array(
        [
            1 + max(side["number"].max(initial=0) for side in sides)
            if each.frames is None
            else each.frames
            for each, *sides in zip(sequences, labels, predictions, strict=True)
        ]
    )
    starts, owner = lengths.cumsum() - lengths, np.repeat(np.arange(len(lengths)), lengths)
    number = pl.Series(np.arange(len(owner)) - starts[owner])
    scene = pl.Series([each.name for each in sequences]).gather(owner)
    sample = scene + "_" + number.cast(pl.String).str.zfill(6)
    samples = pl.DataFrame({"sample": sample, "scene": scene, "time_s": number / frame_rate_hz})

    def table(files: Sequence[_Columns]) -> pl.DataFrame:
        columns = {name: np.concatenate([each[name] for each in files]) for name in files[0]}
        place = columns["number"] + starts.repeat([len(each["number"]) for each in files])
        return pl.DataFrame(columns | {"place": place}, nan_to_null=True).with_columns(
            *samples.select("sample", "scene")[place],
            pl.col("track").cast(pl.String),
            pl.Series("class", _LOWER_TYPES).gather(columns["class"]),
        )

    return Batch(samples, table(labels), table(predictions))


def _objects(path: str | None, frames: int | None, *, is_truth: bool) -> _Columns:
    """Lines with a negative id are dropped, but for the labels' DontCare. `row` is the line."""
    text = TextRows(read_text(path) if path else "", path or "", delimited=True)
    text.refuse(
        text.widths < _LEAST_COLUMNS,
        lambda row: (
            f"{text.widths[row]} columns, and a tracking file has {_LEAST_COLUMNS}, or 18 with a "
            "score. They start with the frame, the id and the type."
        ),
    )
    names = _OF_LABELS if is_truth else _OF_RESULTS
    columns = {name: _numbers(text, name, column) for name, column in names.items()}
    if is_truth:  # The camera's z is forward, and its x is to the right.
        columns |= {"x": text.numbers(text.starts + 15), "y": -text.numbers(text.starts + 13)}
    else:
        columns["score"], scored = np.full(len(text), np.nan), text.widths > _SCORE_COLUMN
        columns["score"][scored] = text.numbers(text.starts[scored] + _SCORE_COLUMN)

    written, which = text.words(text.starts + _TYPE_COLUMN)
    kind = np.array([_TYPE_NUMBERS.get(each.lower(), -1) for each in written], np.int64)[which]
    region = (kind == _TYPE_NUMBERS["dontcare"]) & is_truth
    tracked, frame = (columns["track"] >= 0) & ~region, columns["number"]
    text.refuse(
        tracked & (kind < 0),
        lambda row: f"the type {written[which[row]][:60]!r} is none of {', '.join(TYPES)}.",
    )
    end = MAX_FRAMES if frames is None else frames
    inside = (frame >= 0) & (frame < end)
    text.refuse(
        tracked & ~inside,
        lambda row: f"frame {frame[row]} is outside 0 to {end - 1:,}. Frames count from 0.",
    )
    columns |= {"row": text.line_numbers(), "class": kind}
    kept = np.flatnonzero(inside & (tracked | region))
    return {name: values[kept] for name, values in columns.items()}


def _numbers(text: TextRows, name: str, column: int) -> NDArray[Any]:
    """TrackEval deliberately cuts all but the box to whole numbers. Those are exact to 2**53."""
    values = text.numbers(text.starts + column)
    text.refuse(
        ~(np.abs(values) < 2**53),
        lambda row: f"column {column + 1} is {values[row]:g}. Mend the code that wrote it.",
    )
    return values if name in IMAGE_BOX else values.astype(np.int64)


def _folder(path: str, *usual: str) -> str:
    """The first of the usual folders below `path` that has files, or else `path`."""
    return next(filter(list_files, (f"{path.rstrip('/')}/{name}" for name in usual)), path)

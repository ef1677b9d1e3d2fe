"""What CARLA's leaderboard evaluator and its agents write: route results and motion traces."""

import re
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import polars as pl

from highbeam.formats.distinct_files import distinct_files, refuse_twins
from highbeam.formats.json_members import loads_as_python
from highbeam.protocols.bench2drive import checks
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.comfort import MIN_STEPS, Trace
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.storage import files

T = TypeVar("T")

MAX_FILE_BYTES = 128 << 20
ROUTE_ID = re.compile(r"(?:RouteScenario_)?(?P<route>.+?)(?:_rep(?P<repetition>[0-9]{1,9}))?", re.S)

_TRACE = re.compile(r"/metric_info\.json(\.gz)?$")
_RESULT = re.compile(r"(?<!_ability)\.json(\.gz)?$", re.IGNORECASE)
_COLUMNS: dict[str, Any] = {
    "sample": pl.String,
    "repetition": pl.Int64,
    "file": pl.String,
    "row": pl.Int64,
    "scenario_type": pl.String,
    "town": pl.String,
    "weather": pl.String,
    "save_name": pl.String,
    "status": pl.String,
    "score": pl.Float64,
    "route_completion": pl.Float64,
    "penalty": pl.Float64,
    **dict.fromkeys(protocol.INFRACTIONS, pl.Int64),
    "events": pl.List(pl.String),
    "speed_percents": pl.List(pl.String),
    "outside_percents": pl.List(pl.String),
}


class _Scores(msgspec.Struct):
    score_route: float
    score_penalty: float
    score_composed: float


class _Record(msgspec.Struct):
    route_id: str
    status: str
    infractions: dict[str, list[str]]
    scores: _Scores
    scenario_name: str | None = None
    town_name: str | None = None
    weather_id: str | int | None = None
    save_name: str | None = None


class _Checkpoint(msgspec.Struct):
    records: list[_Record] = []


class _Results(msgspec.Struct):
    checkpoint: _Checkpoint | None = msgspec.field(name="_checkpoint", default=None)


class _Step(msgspec.Struct, gc=False):
    acceleration: tuple[float, float, float]
    angular_velocity: tuple[float, float, float]
    forward_vector: tuple[float, float, float]
    right_vector: tuple[float, float, float]


class Outputs(NamedTuple):
    """The result files of an evaluation, and its traces by `save_name`."""

    results: list[str]
    traces: dict[str, str]


def find_outputs(predictions: str, traces: str | None) -> Outputs:
    """Looks at any depth, but not into the folders of frames that agents save beside a trace."""
    paths = [file.path for file in files.files_at(predictions)]
    beside = [file.path for file in files.files_at(files.absolute(traces))] if traces else paths
    by_name = {path.split("/")[-2]: path for path in beside if _TRACE.search(path)}
    if traces and not by_name:
        raise InputError(f"The setting traces is {traces}, which holds no metric_info.json.")
    results = [
        path
        for path in paths
        if _RESULT.search(path)
        and not _TRACE.search(path)
        and not by_name.keys() & files.relative(path, predictions).split("/")[:-2]
    ]
    if paths == [predictions]:
        results = paths
    if not results:
        raise InputError(f"{predictions} holds no leaderboard result file (*.json).")
    results = distinct_files(results)
    refuse_twins([*results, *filter(_TRACE.search, beside)])
    return Outputs(results, by_name)


def read_results(paths: Sequence[str], root: str) -> tuple[pl.DataFrame, list[Finding]]:
    """A row for each record, in the order of the input. `file` is relative to the folder `root`.

    `events` holds the messages of every infraction but minimum speed. `speed_percents` and
    `outside_percents` hold a number for each message of their kind, or null where it has none.
    """
    rows, empty, other = [], [], []
    for path in paths:
        text = files.read_text(path, MAX_FILE_BYTES)
        name = files.relative(path, root) if path != root else path.rpartition("/")[2]
        if (checkpoint := _checkpoint(text, path)) is None:
            other.append(path)
        elif not checkpoint.records:
            empty.append(path)
        else:
            rows += [_row(each, name, row) for row, each in enumerate(checkpoint.records)]
    if len(other) == len(paths):
        raise InputError(f"{root} holds no leaderboard results: _checkpoint.records is missing.")
    percent = pl.element().str.extract(r"\b([0-9]+\.?[0-9]*)%").cast(pl.Float64)
    drives = pl.DataFrame(rows, schema=_COLUMNS, orient="row").with_columns(
        pl.col("speed_percents", "outside_percents").list.eval(percent),
        pl.col("scenario_type").str.replace(r"_[0-9]+$", ""),
    )
    return drives, [
        checks.EMPTY_FILES.found(empty, examined=len(paths)),
        checks.OTHER_FILES.found(other, examined=len(paths)),
    ]


def read_trace(path: str) -> Trace:
    """The steps of a `metric_info.json`, by their numbers, or else in the order of the file.

    A tool that sorts keys, as `jq -S` does, puts step 10 before step 2.
    """
    by_key = _decode(files.read_text(path, MAX_FILE_BYTES), dict[str, _Step], path)
    keys = sorted(by_key, key=float) if all(map(str.isdecimal, by_key)) else by_key
    steps = [by_key[key] for key in keys]
    if len(steps) < MIN_STEPS:
        raise InputError(f"{path} has {len(steps)} steps, and comfort needs {MIN_STEPS}.")
    values = chain.from_iterable(chain.from_iterable(map(attrgetter(*Trace._fields), steps)))
    return Trace(*np.fromiter(values, np.float64).reshape(len(steps), -1, 3).swapaxes(0, 1))


def _checkpoint(text: str, path: str) -> _Checkpoint | None:
    """None for a JSON file of some other kind."""
    if not text.strip():
        return _Checkpoint()
    if text.lstrip().startswith("["):
        return None
    return _decode(text, _Results, path).checkpoint


def _row(record: _Record, file: str, row: int) -> tuple[Any, ...]:
    if not (name := ROUTE_ID.fullmatch(record.route_id)):
        raise InputError(f"{file}: record {row} has an empty route_id.")
    infractions, scores = record.infractions, record.scores
    return (
        name["route"],
        int(name["repetition"] or 0),
        file,
        row,
        record.scenario_name or None,
        record.town_name or None,
        None if record.weather_id is None else str(record.weather_id),
        record.save_name,
        record.status,
        scores.score_composed,
        scores.score_route,
        scores.score_penalty,
        *(len(infractions.get(kind, ())) for kind in protocol.INFRACTIONS),
        [
            message
            for kind in sorted(infractions.keys() - {protocol.MIN_SPEED})
            for message in infractions[kind]
        ],
        infractions.get(protocol.MIN_SPEED, []),
        infractions.get(protocol.OUTSIDE_LANES, []),
    )


def _decode(text: str, shape: type[T], path: str) -> T:
    try:
        if "NaN" in text or "Infinity" in text:  # Python writes these, and only Python reads them.
            return msgspec.convert(loads_as_python(text), shape)
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not as the leaderboard writes it: {error}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. If it was cut short, run its routes again."
        ) from None

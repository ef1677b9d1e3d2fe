"""Truth from the nuScenes tables.

Three of them run to gigabytes. Workers scan those in byte ranges and keep the split's rows: first
the annotations and the lidar key frames, and then the poses that those key frames name.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import xxhash

from highbeam.detection.headings import ROTATION, yaw
from highbeam.formats import json_pieces
from highbeam.formats.json_members import open_array
from highbeam.formats.json_pieces import JsonPiece, JsonPieces, read_pieces
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.columns import CENTER, SIZE
from highbeam.protocols.nuscenes.labels import derive_velocities, total_points
from highbeam.protocols.nuscenes.reading import rows
from highbeam.protocols.nuscenes.reading.splits import select_samples, with_selection
from highbeam.protocols.nuscenes.reading.truth import EGO_POSE, SENSOR_POSE, Truth, store_truth
from highbeam.protocols.nuscenes.reading.versions import named_splits, table_path
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.planning import Pending, after, together
from highbeam.storage import files
from highbeam.storage.cache import Cache

T = TypeVar("T")

Picked = list[tuple[Any, ...]]
Decode = Callable[[Any, Any], Any]
"""Parses a text into a shape."""
Pick = Callable[[Decode, memoryview, Set[str]], Picked]
"""Chooses among the rows of a JSON array, by some tokens."""
Load = Callable[[], pl.DataFrame]
"""Reads the picked rows. Until then only their paths travel from round to round."""

_DECODED_BYTES = 256 << 10
_OFFICIAL_CHANNEL = "LIDAR_TOP"
_ANNOTATIONS = pl.Schema(
    {
        **dict.fromkeys(("token", "sample", "instance", "prev", "next", "visibility"), pl.String),
        "attribute": pl.String,
        **dict.fromkeys((*CENTER, *SIZE, *ROTATION), pl.Float64),
        **dict.fromkeys(("lidar_points", "radar_points"), pl.Int64),
    }
)
_KEY_FRAMES = pl.Schema(dict.fromkeys(("sample", "pose", "calibration"), pl.String))
_POSES = pl.Schema({"pose": pl.String} | dict.fromkeys(EGO_POSE, pl.Float64))


@dataclass(frozen=True)
class _Tables:
    folder: str
    scratch: str
    cache: Cache | None

    def path(self, table: str) -> str:
        return table_path(self.folder, table)

    def small(self, table: str, row: type[T]) -> list[T]:
        return rows.read_whole(self.path(table), list[row])  # type: ignore[valid-type]

    def names(self, table: str) -> dict[str, str]:
        return {row.token: row.name for row in self.small(table, rows.Named)}

    def scan(self, table: str, pick: Pick, schema: pl.Schema, tokens: pl.Series) -> Pending[Load]:
        """The rows that workers `pick` by `tokens`, from the cache if it has them."""
        digest = xxhash.xxh3_128_hexdigest("\n".join(tokens.sort()).encode())
        key = table, pick.__qualname__, _reader_version(), digest
        if self.cache and (kept := self.cache.get(*key)) is not None:
            return lambda: kept
        folder = files.join(self.scratch, table)
        files.write(listed := files.join(folder, f"tokens-{digest}.parquet"), tokens.to_frame())

        def task(piece: JsonPiece) -> str:
            path = files.join(folder, f"{piece.start}-{piece.stop}.parquet")
            files.write(
                path, pl.DataFrame(_picked(piece, pick, _tokens(listed)), schema, orient="row")
            )
            return path

        def load(pieces: JsonPieces[str]) -> pl.DataFrame:
            found = (
                files.scan_parquet(pieces.results).collect()
                if pieces.results
                else schema.to_frame()
            )
            if self.cache:
                self.cache.offer(found, *key)
            return found

        def defer(pieces: JsonPieces[str]) -> Load:
            return partial(load, pieces)

        return after(read_pieces(open_array(self.path(table), self.scratch), task), defer)


def load_tables(
    folder: str,
    split: str | None,
    scratch: str,
    store: str,
    ego_channel: str | None,
    cache: Cache | None = None,
) -> Pending[Truth]:
    """The split's truth, written to the folder `store`. Two rounds."""
    tables, named = _Tables(folder, scratch, cache), named_splits(folder)
    every_sample = _samples(tables)
    selection = select_samples(every_sample, split, named, folder)
    samples = every_sample.filter(selection.chosen)
    # A velocity or a path needs the neighbouring samples, which a split by sample may leave out.
    in_scenes = pl.col("scene").is_in(samples["scene"].implode())
    context = pl.concat([samples, every_sample.filter(in_scenes, ~selection.chosen)])
    elsewhere = every_sample.filter(~in_scenes)

    def assemble(annotations: Load, egos: pl.DataFrame) -> Truth:
        frames = context.join(egos, on="sample", how="left", maintain_order="left")
        labels = _labels(tables, annotations(), context)
        name = pl.lit(tables.path("sample_annotation"))
        place = pl.format("{}: sample {}, annotation {}", name, "sample", "token")
        in_split = labels.select("sample", "token", "dangling").filter(
            labels["sample_index"] < samples.height
        )
        dangling = checks.DANGLING_LINK.test(in_split, pl.col("dangling"), place)
        truth = store_truth(frames.head(samples.height), labels, store, place, frames)
        return with_selection(
            replace(truth, findings=[dangling], named_splits=named), split, selection
        )

    key_frames = tables.scan("sample_data", _key_frames, _KEY_FRAMES, context["sample"])
    return together(
        tables.scan("sample_annotation", _annotations, _ANNOTATIONS, elsewhere["sample"]),
        after(key_frames, partial(_egos, tables, ego_channel)),
        then=assemble,
    )


def _samples(tables: _Tables) -> pl.DataFrame:
    locations = {log.token: log.location for log in tables.small("log", rows.Log)}
    scenes, samples = tables.small("scene", rows.Scene), tables.small("sample", rows.Sample)
    described = pl.DataFrame(
        [
            (each.token, each.name, locations.get(each.log_token or ""), each.description)
            for each in scenes
        ],
        dict.fromkeys(("scene_token", "scene", "location", "description"), pl.String),
        orient="row",
    ).with_columns(
        night=pl.col("description").str.contains(r"(?i)\bnight"),
        rain=pl.col("description").str.contains(r"(?i)\brain"),
    )
    listed = pl.DataFrame(
        [(each.token, each.scene_token, each.timestamp, each.next) for each in samples],
        {"sample": pl.String, "scene_token": pl.String, "timestamp": pl.Float64, "next": pl.String},
        orient="row",
    )
    if not listed.height:
        raise InputError(f"{tables.path('sample')} has no samples.")
    _require_distinct(listed["sample"], tables.path("sample"))
    if (untimed := listed["sample"].filter(~listed["timestamp"].is_finite())).len():
        raise InputError(f"{tables.path('sample')} has no finite timestamp for {untimed[0]}.")
    _look_up(
        listed["scene_token"], {each.token: each.name for each in scenes}, tables.path("scene")
    )
    return listed.join(
        described.drop("description").unique("scene_token", keep="last"),
        on="scene_token",
        maintain_order="left",
    ).drop("scene_token")


def _annotations(decode: Decode, text: memoryview, elsewhere: Set[str]) -> Picked:
    """All but those of the samples `elsewhere`, so that one of no known sample is noticed."""
    if elsewhere and all(
        row.sample_token in elsewhere for row in decode(text, list[rows.OfSample])
    ):
        return []  # Annotations lie together by scene, so most are passed over at this low cost.
    return [
        (
            *(row.token, row.sample_token, row.instance_token, row.prev or "", row.next or ""),
            *(row.visibility_token, ",".join(row.attribute_tokens)),
            *(*row.translation, *row.size, *row.rotation, row.num_lidar_pts, row.num_radar_pts),
        )
        for row in decode(text, list[rows.Annotation])
        if row.sample_token not in elsewhere
    ]


def _key_frames(decode: Decode, text: memoryview, samples: Set[str]) -> Picked:
    return [
        (row.sample_token, row.ego_pose_token, row.calibrated_sensor_token)
        for row in decode(text, list[rows.SampleData])
        if row.is_key_frame and row.sample_token in samples
    ]


def _poses(decode: Decode, text: memoryview, tokens: Set[str]) -> Picked:
    return [
        (
            row.token,
            *decode(bytes(row.translation), tuple[rows.Number, rows.Number, rows.Number]),
            *decode(bytes(row.rotation), tuple[rows.Number, rows.Number, rows.Number, rows.Number]),
        )
        for row in decode(text, list[rows.EgoPose])
        if row.token in tokens
    ]


def _egos(tables: _Tables, channel: str | None, key_frames: Load) -> Pending[pl.DataFrame]:
    """Each sample's poses: those of the channel's key frame, or the last if it has several."""
    sensors = {row.token: row for row in tables.small("sensor", rows.Sensor)}
    calibrations = tables.small("calibrated_sensor", rows.CalibratedSensor)
    channels = {
        row.token: sensors[row.sensor_token].channel
        for row in calibrations
        if row.sensor_token in sensors
    }
    of_frame = pl.col("calibration").replace_strict(channels, default=None, return_dtype=pl.String)
    frames = key_frames().with_columns(channel=of_frame)
    in_use = set(frames["channel"])
    used = [sensor for sensor in sensors.values() if sensor.channel in in_use]
    frames = frames.filter(channel=_ego_channel(channel, used, tables.path("sensor")))
    frames = frames.unique("sample", keep="last", maintain_order=True)
    frames = frames.join(
        _mountings(calibrations, set(frames["calibration"])), "calibration", "left"
    )

    def locate(found: Load) -> pl.DataFrame:
        located = frames.join(found().unique("pose", keep="last"), on="pose")
        # A NaN position would switch the range filter off, where a null one blocks.
        poses = located.select("sample", pl.col(*EGO_POSE, *SENSOR_POSE).fill_nan(None))
        rotations = located.rename({f"ego_{name}": name for name in ROTATION})
        return poses.hstack(rotations.select(ego_yaw=yaw()))

    return after(tables.scan("ego_pose", _poses, _POSES, frames["pose"]), locate)


def _mountings(calibrations: Sequence[rows.CalibratedSensor], used: Set[str]) -> pl.DataFrame:
    """Those that have no whole pose are left out, since detection does without."""
    whole = {
        row.token: (row.token, *at, *turn)
        for row in calibrations
        if row.token in used
        and len(at := row.translation or []) == 3
        and len(turn := row.rotation or []) == 4
    }
    schema = {"calibration": pl.String} | dict.fromkeys(SENSOR_POSE, pl.Float64)
    return pl.DataFrame(list(whole.values()), schema, orient="row")


def _ego_channel(asked: str | None, sensors: Sequence[rows.Sensor], path: str) -> str:
    """The one asked for, or else the official one, or else the only lidar with key frames."""
    names = sorted({sensor.channel for sensor in sensors})
    if asked and asked not in names:
        raise InputError(f"{path}: no key frame has the channel {asked!r}. {suggest(asked, names)}")
    if asked or _OFFICIAL_CHANNEL in names or not names:
        return asked or _OFFICIAL_CHANNEL
    lidars = {
        each.channel for each in sensors if "lidar" in (each.modality or each.channel).lower()
    }
    if len(lidars) != 1:
        raise InputError(
            f"{path} has {len(lidars) or 'no'} lidars with key frames, and no {_OFFICIAL_CHANNEL}. "
            "Choose the sensor whose key frames give the vehicle's position, with "
            f"--set ego_channel=NAME, from: {', '.join(sorted(lidars) or names)}."
        )
    return lidars.pop()


def _labels(tables: _Tables, annotations: pl.DataFrame, context: pl.DataFrame) -> pl.DataFrame:
    if not annotations.height:
        raise InputError(
            f"{tables.path('sample_annotation')} has no annotation in the scenes to be scored. "
            "The labels of the nuScenes test split are not public: only its server can score it."
        )
    _require_distinct(annotations["token"], tables.path("sample_annotation"))
    _look_up(annotations["sample"], dict(context["sample", "scene"].rows()), tables.path("sample"))
    placed = context.select("sample", "timestamp", sample_index=pl.int_range(pl.len()))
    labels = derive_velocities(annotations.join(placed, on="sample", maintain_order="left"))
    instances = {row.token: row.category_token for row in tables.small("instance", rows.Instance)}
    categories = _look_up(labels["instance"], instances, tables.path("instance"))
    attributes = {"": ""} | tables.names("attribute")
    attribute_lists = {
        tokens: ",".join(
            _look_up(pl.Series(tokens.split(",")), attributes, tables.path("attribute"))
        )
        for tokens in labels["attribute"].unique().sort()
    }
    levels = {row.token: row.level for row in tables.small("visibility", rows.Visibility)}
    return labels.with_columns(
        pl.col("attribute").replace(attribute_lists),
        pl.col("visibility").replace_strict(levels, default=None, return_dtype=pl.String),
        category=_look_up(categories, tables.names("category"), tables.path("category")),
        row=pl.int_range(pl.len()).over("sample_index"),
        track="instance",
        points=total_points(pl.col("lidar_points"), pl.col("radar_points")),
    )


def _require_distinct(tokens: pl.Series, path: str) -> None:
    if (tokens == "").any():  # Every empty link would lead to that row.
        raise InputError(f"{path} has a row with an empty token.")
    if tokens.n_unique() < len(tokens):
        repeated = tokens.filter(tokens.is_duplicated())[0]
        raise InputError(f"{path} lists the token {repeated} more than once.")


def _look_up(tokens: pl.Series, table: Mapping[str, str], path: str) -> pl.Series:
    values = tokens.replace_strict(table, default=None, return_dtype=pl.String)
    if values.has_nulls():
        absent = tokens.filter(values.is_null())[0]
        raise InputError(f"{path} lacks the token {absent!r}, which another table refers to.")
    return values


def _picked(piece: JsonPiece, pick: Pick, tokens: Set[str]) -> Picked:
    """A little at a time, so that the decoded rows stay in the processor's cache."""

    def decode(text: Any, shape: Any) -> Any:
        return rows.decode(piece.file, text, piece.start, shape)

    def in_arrays_of(size: int) -> Picked:
        return [row for text in piece.as_arrays(size) for row in pick(decode, text, tokens)]

    try:
        return in_arrays_of(_DECODED_BYTES)
    except InputError:  # A cut may have been wrong. If the fault is real, this names its place.
        return in_arrays_of(piece.stop)


@cache
def _reader_version() -> str:
    """A digest of the code that picks the rows, so that no change of it can meet a stale entry."""
    sources = (
        Path(str(file)).read_bytes() for file in (__file__, rows.__file__, json_pieces.__file__)
    )
    return xxhash.xxh3_128_hexdigest(b"".join(sources))


@lru_cache(maxsize=3)
def _tokens(path: str) -> Set[str]:
    """Every task of a scan needs the same. The name holds a digest, so the file never changes."""
    return frozenset(files.scan_parquet([path]).collect().to_series().to_list())

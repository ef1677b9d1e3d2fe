"""A synthetic world, written as the 13 nuScenes tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec
import numpy as np
import polars as pl
import xxhash

from highbeam.protocols.nuscenes.settings import ATTRIBUTES
from highbeam.storage import files
from highbeam.synthetic.world import KINDS, LOCATIONS, Scene, World, make_scene, quaternions, tokens

_CHANNELS = {"LIDAR_TOP": "lidar", "CAM_FRONT": "camera", "RADAR_FRONT": "radar"}
_VISIBILITY = ("v0-40", "v40-60", "v60-80", "v80-100")
_NOTE = "Synthetic."


def write_tables(world: World, folder: str, splits: Mapping[str, Sequence[str]]) -> None:
    """Writes the version folder `folder` a scene at a time, with `splits` as its `splits.json`."""
    for table, rows in {**_fixed_tables(), "splits": splits}.items():
        files.write(files.join(folder, f"{table}.json"), msgspec.json.encode(rows))
    with ExitStack() as stack:
        streams = {}
        for number in range(len(world.scenes)):
            for table, part in _scene_tables(world, make_scene(world, number)):
                if not number:
                    path = files.join(folder, f"{table}.json")
                    streams[table] = stack.enter_context(files.create(path))
                streams[table].write((("," if number else "[") + part.write_json()[1:-1]).encode())
        for stream in streams.values():
            stream.write(b"]")


def _token(name: str) -> str:
    return xxhash.xxh3_128_hexdigest(name.encode())


def _fixed_tables() -> dict[str, list[dict[str, Any]]]:
    def named(names: Sequence[str]) -> list[dict[str, Any]]:
        return [{"token": _token(name), "name": name, "description": _NOTE} for name in names]

    logs = list(map(_token, LOCATIONS))
    return {
        "attribute": named(ATTRIBUTES),
        "category": named(list(KINDS)),
        "visibility": [
            {"token": str(number), "level": level, "description": _NOTE}
            for number, level in enumerate(_VISIBILITY, 1)
        ],
        "sensor": [
            {"token": _token(channel), "channel": channel, "modality": modality}
            for channel, modality in _CHANNELS.items()
        ],
        "calibrated_sensor": [
            {
                "token": _token(f"calibrated {channel}"),
                "sensor_token": _token(channel),
                "translation": [1.0, 0.0, 1.8],
                "rotation": [0.5**0.5, 0.0, 0.0, -(0.5**0.5)],  # As in nuScenes, y is forward.
                "camera_intrinsic": [],
            }
            for channel in _CHANNELS
        ],
        "log": [
            {"token": log, "logfile": "synthetic", "vehicle": "synthetic", "location": location}
            for log, location in zip(logs, LOCATIONS, strict=True)
        ],
        "map": [
            {"token": _token("map"), "category": "synthetic", "filename": "", "log_tokens": logs}
        ],
    }


def _links(*within: str) -> dict[str, pl.Expr]:
    shifted = {"prev": pl.col("token").shift(1), "next": pl.col("token").shift(-1)}
    return {
        name: (link.over(within) if within else link).fill_null("")
        for name, link in shifted.items()
    }


def _scene_tables(world: World, scene: Scene) -> Iterator[tuple[str, pl.DataFrame]]:
    samples, labels, token = scene.samples, scene.labels, _token(scene.name)
    row = {
        "token": token,
        "log_token": _token(LOCATIONS[scene.number % len(LOCATIONS)]),
        "nbr_samples": samples.height,
        "first_sample_token": samples["sample"][0],
        "last_sample_token": samples["sample"][-1],
        "name": scene.name,
        "description": ", ".join(["Synthetic", *["night"] * scene.night, *["rain"] * scene.rain]),
    }
    yield "scene", pl.DataFrame([row])
    listed = samples.select("timestamp", token="sample", scene_token=pl.lit(token))
    yield "sample", listed.with_columns(**_links())
    yield (
        "instance",
        labels.group_by("instance", maintain_order=True)
        .agg(
            category_token=pl.col("category")
            .first()
            .replace({name: _token(name) for name in KINDS}),
            nbr_annotations=pl.len(),
            first_annotation_token=pl.col("token").first(),
            last_annotation_token=pl.col("token").last(),
        )
        .rename({"instance": "token"}),
    )
    attribute = pl.col("attribute").replace_strict({n: _token(n) for n in ATTRIBUTES}, default=None)
    yield (
        "sample_annotation",
        labels.select(
            "token",
            sample_token="sample",
            instance_token="instance",
            visibility_token=pl.col("visibility").cast(pl.String),
            attribute_tokens=pl.concat_list(attribute).list.drop_nulls(),
            **{name: name for name in ("translation", "size", "rotation")},
            **_links("instance"),
            num_lidar_pts="lidar_points",
            num_radar_pts="radar_points",
        ),
    )
    yield from _sensor_tables(world, scene)


def _sensor_tables(world: World, scene: Scene) -> Iterator[tuple[str, pl.DataFrame]]:
    """Only a sample's first frame, the lidar's key frame, is taken at the sample's own pose."""
    rng = np.random.default_rng([world.seed, scene.number, 1])
    sample, step = np.divmod(
        np.arange(scene.samples.height * world.frames_per_sample), world.frames_per_sample
    )
    at = scene.samples[sample]
    drift = rng.normal(0, 1, (len(step), 2)) * (step > 0)[:, None]
    channel = pl.Series(list(_CHANNELS)).gather(step % len(_CHANNELS))
    frames = pl.DataFrame(
        {
            "token": tokens(rng, len(step)),
            "timestamp": at["timestamp"] + pl.Series(5000 * step),
            "rotation": quaternions(at["ego_yaw"].to_numpy(), rng.normal(0, 0.01, len(step))),
            "translation": np.column_stack([at["ego"].to_numpy() + drift, np.zeros(len(step))]),
        }
    )
    yield "ego_pose", frames
    log = f"synthetic-{scene.number:026d}"
    yield (
        "sample_data",
        frames.select(
            "token",
            sample_token=at["sample"],
            ego_pose_token="token",
            calibrated_sensor_token=channel.replace(
                {c: _token(f"calibrated {c}") for c in _CHANNELS}
            ),
            timestamp="timestamp",
            fileformat=pl.lit("none"),
            is_key_frame=pl.Series(step < len(_CHANNELS)),
            height=0,
            width=0,
            filename=pl.format(
                f"sweeps/{{}}/{log}__{{}}__{{}}.none", channel, channel, "timestamp"
            ),
            **_links(),
        ),
    )

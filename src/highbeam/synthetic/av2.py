"""Synthetic logs in the layout of Argoverse 2, and a detector's table for them."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from highbeam.protocols.av2.settings import CLASSES

_FIRST_NS, _SWEEP_NS = 315_966_253_660_357_000, 100_196_000
_SHARES = {"REGULAR_VEHICLE": 45, "PEDESTRIAN": 20, "BOLLARD": 6, "CONSTRUCTION_CONE": 4}
_OBJECTS, _FALSE_A_SWEEP = 75, 35


def write_log(
    folder: Path, labels: pl.DataFrame, poses: pl.DataFrame, areas: Iterable[ArrayLike]
) -> None:
    """`areas` are rings (N, 2) in the city. av2 insists on a ground height that it never uses."""
    (folder / "map").mkdir(parents=True, exist_ok=True)
    labels.write_ipc(folder / "annotations.feather", compression="lz4")
    poses.write_ipc(folder / "city_SE3_egovehicle.feather", compression="lz4")
    rings = ([{"x": x, "y": y, "z": 0} for x, y in np.asarray(area).tolist()] for area in areas)
    drivable = {str(n): {"id": n, "area_boundary": ring} for n, ring in enumerate(rings)}
    archive = {"drivable_areas": drivable, "lane_segments": {}, "pedestrian_crossings": {}}
    (folder / f"map/log_map_archive_{folder.name}.json").write_text(json.dumps(archive))
    np.save(folder / "map/log_ground_height_surface____CITY.npy", np.zeros((1, 1), np.float16))
    identity = {"R": [1, 0, 0, 1], "t": [0, 0], "s": 1}
    (folder / "map/log___img_Sim2_city.json").write_text(json.dumps(identity))


def write_workload(folder: Path, logs: int, sweeps: int = 157) -> None:
    """Writes `val/` and `predictions.feather`. As in the real split, a map is about 400 m across,
    and a sweep has 75 labels. The detector gives about 100 boxes a sweep."""
    tables = []
    for number in range(logs):
        random = np.random.default_rng(number)
        name, corner = random.bytes(16).hex(), random.uniform(0, 5000, 2)
        times = _FIRST_NS + (1000 * number + np.arange(sweeps)) * _SWEEP_NS
        along = np.linspace(150, 250, sweeps)
        level = dict.fromkeys(("qx", "qy", "qz"), 0.0)
        place = {"tx_m": corner[0] + along, "ty_m": corner[1] + 200, "tz_m": 0.0}
        poses = pl.DataFrame({"timestamp_ns": times, "qw": 1.0, **level, **place})
        labels = _boxes(random, _OBJECTS).join(
            pl.DataFrame({"timestamp_ns": times, "driven": along - 200}), how="cross"
        )
        labels = labels.sort("timestamp_ns").with_columns(pl.col("tx_m") - pl.col("driven"))
        labels = labels.drop("driven")
        points = pl.Series("num_interior_pts", random.geometric(0.05, labels.height) - 1)
        roads = (corner + road for road in _roads(random))
        write_log(folder / "val" / name, labels.with_columns(points), poses, roads)
        tables.append(_detect(random, labels, times).with_columns(log_id=pl.lit(name)))
    table = pl.concat(tables, rechunk=True).to_arrow(compat_level=pl.CompatLevel.oldest())
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_file(folder / "predictions.feather", table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=1 << 16)  # As pandas writes it.


def _roads(random: np.random.Generator) -> Iterable[NDArray[np.float64]]:
    """Five each way, with ragged kerbs."""
    along = np.linspace(0, 400, 60)
    for middle in (10, 110, 200, 290, 390):
        kerbs = middle + np.repeat([-7, 7], len(along)) + random.normal(0, 0.5, 2 * len(along))
        ring = np.column_stack([np.append(along, along[::-1]), kerbs])
        yield from (ring, ring[:, ::-1])


def _boxes(random: np.random.Generator, count: int) -> pl.DataFrame:
    shares = np.array([_SHARES.get(name, 1) for name in CLASSES])
    half_turn = random.uniform(-np.pi, np.pi, count) / 2
    return pl.DataFrame(
        {
            "category": pl.Series(CLASSES).gather(
                random.choice(26, count, p=shares / shares.sum())
            ),
            "length_m": random.uniform(3, 5, count),
            "width_m": random.uniform(1.5, 2, count),
            "height_m": random.uniform(1, 2, count),
            "qw": np.cos(half_turn),
            "qx": 0.0,
            "qy": 0.0,
            "qz": np.sin(half_turn),
            "tx_m": random.normal(0, 60, count),
            "ty_m": random.normal(0, 10, count),
            "tz_m": random.normal(0.5, 0.3, count),
        }
    )


def _detect(random: np.random.Generator, labels: pl.DataFrame, times: ArrayLike) -> pl.DataFrame:
    found = labels.filter(random.random(labels.height) < 0.85)
    noise = {"tx_m": 0.4, "ty_m": 0.4, "tz_m": 0.1, "length_m": 0.2, "qw": 0.05, "qz": 0.05}
    found = found.with_columns(
        *(found[name] + random.normal(0, each, found.height) for name, each in noise.items()),
        score=random.beta(4, 2, found.height),
    )
    when = np.repeat(times, _FALSE_A_SWEEP)
    false = _boxes(random, len(when)).with_columns(
        timestamp_ns=when, score=random.beta(1, 5, len(when))
    )
    return pl.concat([found, false]).sort("timestamp_ns", maintain_order=True)

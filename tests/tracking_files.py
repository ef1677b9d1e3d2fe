"""Inputs for `tracks` and `kitti-tracking`: the real ones, small ones, and seeded awkward ones."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import polars as pl

from highbeam.driver.in_memory import score_batch
from highbeam.protocols.tracks import Tracks
from highbeam.schemas.benchmark import Batch

ROOT = Path(__file__).parent.parent
REFERENCE = [ROOT / ".work/trackeval/bin/python", ROOT / "tools/timing/run_trackeval.py"]
SEQUENCE_MAP = "evaluate_tracking.seqmap.training"


def reference(kind, folders):
    """For each folder, TrackEval's figures by class and sequence."""
    done = subprocess.run([*REFERENCE, kind, *folders], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def kitti_inputs(folder):
    names = {"truth": "label_02", "predictions": "results", "split": SEQUENCE_MAP}
    return {role: folder / name for role, name in names.items()}


def unpack(data, folder):
    for name in ("label_02", "results"):
        with tarfile.open(data / f"kitti-tracking/{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    shutil.copyfile(data / "kitti-tracking" / SEQUENCE_MAP, folder / SEQUENCE_MAP)
    return kitti_inputs(folder)


def line(frame, track, box=(0, 0, 100, 100), kind="Car", truncation=0, occlusion=0):
    words = (frame, track, kind, truncation, occlusion, 0, *box, 1.5, 1.6, 4, 1, 1, 20, 0)
    return " ".join(map(str, words))


def write_kitti(folder, sequences):
    """`sequences` has, by name, the number of frames, the labels' lines and the results'."""
    inputs = kitti_inputs(folder)
    for role, side in (("truth", 1), ("predictions", 2)):
        inputs[role].mkdir(parents=True)
        for name, own in sequences.items():
            (inputs[role] / f"{name}.txt").write_text("".join(f"{each}\n" for each in own[side]))
    listed = (f"{name} empty 000000 {own[0]:06d}\n" for name, own in sequences.items())
    inputs["split"].write_text("".join(listed))
    return inputs


def awkward_scene(random, frames):
    """Labels and predictions as (frame, id, is a car, x, y), on a grid where many tie.

    Objects crowd and pause, ids swap, double and come back, and whole frames are empty.
    """
    count, room = random.integers(0, 14), random.choice([2, 5, 20])
    places, is_car = random.integers(0, room, (count, 2)), random.random(count) < 0.6
    ids, labels, predictions = np.arange(count), [], []
    for frame in range(frames):
        places = places + random.integers(-1, 2, places.shape) * (random.random() < 0.4)
        if count and random.random() < 0.2:
            ids = np.roll(ids, 1) if random.random() < 0.5 else ids + count * (ids % 2)
        labelled, predicted = random.random(2) > 0.15
        own = []
        for n in random.permutation(count):
            if labelled and random.random() < 0.85:
                labels.append((frame, n, is_car[n], *places[n]))
            for track, chance in ((ids[n], 0.8), (1000 + n, 0.25)):
                if predicted and random.random() < chance:
                    shift = random.integers(-1, 2, 2) * (random.random() < 0.4)
                    own.append((frame, track, is_car[n], *(places[n] + shift)))
        predictions += [own[n] for n in random.permutation(len(own))]
    return labels, predictions


def awkward_kitti(folder, seed):
    """A step of the grid is a third of a box's width, which gives an IoU of exactly 0.5."""
    random, sequences = np.random.default_rng(seed), {}

    def box(x, y):
        height = random.choice([60, 25, 26, 0, -60], p=[0.86, 0.05, 0.05, 0.02, 0.02])
        return 20 * x, 10 * y, 20 * x + 60, 10 * y + height

    for name in ("0000", "0001", "0002"):
        labels, predictions = awkward_scene(random, frames := random.integers(1, 25))
        truth = []
        for frame, track, is_car, x, y in labels:
            kinds = (
                ["Car", "car_2", "Van", "Truck"]
                if is_car
                else ["Pedestrian", "PEDESTRIAN", "Person", "Cyclist"]
            )
            kind = random.choice(kinds, p=[0.75, 0.1, 0.1, 0.05])
            truncation, occlusion = (
                random.choice([0, 0, 0, 0, 0.9, 1]),
                random.choice([0, 1, 2, 2.9, 0, 3]),
            )
            truth.append(line(frame, track, box(x, y), kind, truncation, occlusion))
            if random.random() < 0.05:
                truth.append(line(frame, -1, box(x + 1.5, y), "DontCare", -1, -1))
        results = [
            line(
                frame,
                track if random.random() < 0.97 else -1,
                box(x, y),
                "Car" if is_car else "Pedestrian",
            )
            + " 0.5"
            for frame, track, is_car, x, y in predictions
        ]
        sequences[name] = frames, truth, results
    return write_kitti(folder, sequences)


SIZE = {"length": 3.0, "width": 2.0, "height": 2.0, "yaw": 0.0}


def box(frame, track, x=5.0, y=0.0, scene="a", kind="car", **more):
    """A row of a table, at 10 Hz with times in milliseconds."""
    sample = {"sample": f"{scene}-{frame}", "scene": scene, "timestamp": 100 * frame}
    place = {"x": float(x), "y": float(y), "z": 0.0}
    return sample | {"class": kind, "track": str(track)} | place | SIZE | more


def score_rows(labels, predictions, **settings):
    """The metrics of `tracks` for some `box`es, with no files."""
    sizes = {"length": "dx", "width": "dy", "height": "dz"}
    rows = pl.DataFrame([*labels, *predictions]).rename(sizes).with_row_index("row")
    samples = rows.select("sample", "scene", time_s=pl.col("timestamp") / 1000).unique()
    boxes = rows.drop("scene", "timestamp").with_columns(ignore=False)
    batch = Batch(samples.sort("scene", "time_s"), boxes[: len(labels)], boxes[len(labels) :])
    return score_batch(Tracks(Tracks.Settings(**settings)), batch)


def write_tables(folder, labels, predictions):
    """Each table also states every frame that the other has."""
    folder.mkdir(parents=True, exist_ok=True)
    keys = ("sample", "scene", "timestamp")
    frames = pl.DataFrame([{key: row[key] for key in keys} for row in [*labels, *predictions]])
    paths = {"truth": folder / "truth.csv", "predictions": folder / "predictions.csv"}
    for path, rows in zip(paths.values(), (labels, predictions), strict=True):
        boxes = pl.DataFrame(rows or [box(0, 0)], infer_schema_length=None).head(len(rows))
        empty = frames.unique(maintain_order=True).join(boxes, "sample", "anti")
        pl.concat([boxes, empty], how="diagonal").write_csv(path)
    return paths


def awkward_tables(folder, seed, criterion):
    """Even seeds stay on the grid, where similarities are exact and tie. Odd seeds turn and lift
    each box a little. Those must not tie, as their last bits depend on who computes them."""
    random, sides = np.random.default_rng(seed), ([], [])
    for scene in "abc":
        for rows, boxes in zip(sides, awkward_scene(random, random.integers(1, 25)), strict=True):
            for frame, track, is_car, x, y in boxes:
                rows.append(
                    box(frame, track, x / 2, y / 2, scene, "car" if is_car else "pedestrian")
                )
                if seed % 2:
                    rows[-1] |= {"z": random.normal(0, 0.2), "yaw": random.normal(0, 0.2)}
    paths = write_tables(folder, *sides)
    (folder / "criterion.txt").write_text(criterion)
    return paths

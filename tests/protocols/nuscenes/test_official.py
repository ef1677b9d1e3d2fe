"""highbeam against the installed devkit, on synthetic data with what the real files lack."""

import json
import random
import subprocess
from math import nan

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes.settings import CLASS_RANGE_M
from highbeam.protocols.nuscenes.splits import SPLITS
from highbeam.synthetic.models import Model, write_submission
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.world import World, make_scene
from tools.timing.agreement import largest_difference
from tools.timing.nuscenes import DEVKIT

pytestmark = pytest.mark.reference


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    return document


def snap(rows):
    """Quarter metres are exact in binary, so that boxes can lie exactly on a limit."""
    for row in rows:
        row["translation"] = [round(4 * value) / 4 for value in row["translation"]]


def awkward_truth(folder, rng):
    """Gives each sample's ego position and annotations."""
    poses = {row["token"]: row for row in edit(folder / "ego_pose.json", snap)}
    frames = edit(folder / "sample_data.json", rng.shuffle)
    egos = {
        row["sample_token"]: poses[row["ego_pose_token"]]["translation"]
        for row in frames
        if row["is_key_frame"] and "LIDAR_TOP" in row["filename"]
    }
    edit(folder / "sample.json", rng.shuffle)
    unlabelled = rng.choice(sorted(egos))

    def annotate(rows):
        snap(rows)
        rows[:] = [row for row in rows if row["sample_token"] != unlabelled]
        tokens = {row["token"] for row in rows}
        rng.shuffle(rows)
        for row in rows:
            row.update({link: "" for link in ("prev", "next") if row[link] not in tokens})
            if rng.random() < 0.05:
                x, y, _ = egos[row["sample_token"]]
                scale = rng.choice([6, 8, 10])
                row["translation"][:2] = x + 3 * scale, y + 4 * scale
            if rng.random() < 0.1:
                row["attribute_tokens"] = []

    edit(folder / "sample_annotation.json", annotate)
    return egos


def awkward_predictions(document, egos, rng):
    samples = list(document["results"].items())
    rng.shuffle(samples)
    samples[0][1].clear()
    document["results"] = dict(samples)
    for token, boxes in samples:
        snap(boxes)
        rng.shuffle(boxes)
        for box in boxes:
            box["detection_score"] = round(box["detection_score"], 1)
            box["rotation"] = [1.7 * value for value in box["rotation"]]
            if (chance := rng.random()) < 0.1:
                box["velocity"] = [nan, nan]
            elif chance < 0.15:
                box["translation"][:2] = (
                    egos[token][0] - CLASS_RANGE_M[box["detection_name"]],
                    egos[token][1],
                )
            elif chance < 0.4:
                box["translation"][0] += rng.choice([0.5, 1, 2, 4])
            elif chance < 0.42:
                box["num_pts"] = 0


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_equals_the_devkits(tmp_path, seed):
    rng, version, path = random.Random(seed), tmp_path / "v1.0-mini", tmp_path / "results.json"
    world = World(SPLITS["mini_train"], objects_per_scene=90, frames_per_sample=7, seed=seed)
    night = world.scenes[1::3]
    write_tables(world, str(version), {"night": night})
    write_submission(
        Model(clutter=80, seed=seed), (make_scene(world, n) for n in range(8)), str(path)
    )
    egos = awkward_truth(version, rng)
    edit(path, lambda document: awkward_predictions(document, egos, rng))

    splits = ("mini_train", "night")
    runs = [str(each) for split in splits for each in (split, path, tmp_path / f"devkit-{split}")]
    subprocess.run([*DEVKIT, tmp_path, version.name, *runs], check=True, capture_output=True)
    for split in splits:
        ours = tmp_path / split
        run = highbeam.evaluate(
            "nuscenes", truth=tmp_path, split=split, predictions=path, output=ours, shards=3
        )
        assert largest_difference(ours, tmp_path / f"devkit-{split}") < 1e-9

    # The case holds what it is meant to.
    run = highbeam.load_run(tmp_path / "mini_train")
    records, counts = run.matches(), {count.step: count for count in run.manifest.counts}
    assert all(run.metrics[f"map_{name}"] > 0 for name in CLASS_RANGE_M)
    assert records.filter(pl.col("ate") == 1, pl.col("match_1.0").is_null()).height > 10
    assert records.filter(pl.col("vx").is_nan(), kind="label").height > 10
    assert counts["filter bike racks"].labels < counts["filter by range"].labels


def test_the_official_splits_are_the_devkits():
    script = "import json, nuscenes.utils.splits as s; print(json.dumps(s.create_splits_scenes()))"
    theirs = json.loads(subprocess.check_output([DEVKIT[0], "-c", script]))
    assert {name: sorted(scenes) for name, scenes in theirs.items()} == SPLITS

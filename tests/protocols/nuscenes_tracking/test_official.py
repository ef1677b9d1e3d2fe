"""highbeam against the installed devkit, on seeded cases with gaps, switches, crowds and ties."""

import json
import random
import subprocess

import polars as pl
import pytest

from highbeam.protocols.nuscenes.splits import SPLITS
from highbeam.protocols.nuscenes_tracking import NuScenesTracking
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.trackers import Tracker, write_tracks
from highbeam.synthetic.world import World, make_scene
from tests.plain_runs import run_plainly
from tools.timing.agreement import largest_difference
from tools.timing.tracking import TRACKING_DEVKIT

pytestmark = pytest.mark.reference

SEEDS = range(12)


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def write_case(root, seed):
    """Odd seeds put every box on a grid, so that distances tie, and round the scores."""
    rng, on_grid = random.Random(seed), seed % 2
    world = World(SPLITS["mini_val"], samples_per_scene=9, objects_per_scene=30, seed=seed)
    scenes = [make_scene(world, number) for number in range(2)]
    write_tables(world, str(root / "v1.0-mini"), {})
    tracker = Tracker(recall=0.8, switch_rate=0.15, ghosts=1, seed=seed)
    write_tracks(tracker, scenes, str(root / "results.json"))
    egos = {key: ego for each in scenes for key, ego in each.samples.select("sample", "ego").rows()}
    squeeze = (1, 4, 10)[seed % 3]

    def crowd(boxes):
        for box in boxes:
            for axis, ego in enumerate(egos[box["sample_token"]]):
                place = ego + (box["translation"][axis] - ego) / squeeze
                box["translation"][axis] = round(2 * place) / 2 if on_grid else place

    def spoil(document):
        for boxes in document["results"].values():
            crowd(boxes)
            rng.shuffle(boxes)
            for box in boxes:
                if on_grid:
                    box["tracking_score"] = round(box["tracking_score"] * 4) / 4
                if rng.random() < 0.03:
                    box["tracking_name"] = "car"
        document["results"][rng.choice(sorted(egos))].clear()

    edit(root / "v1.0-mini/sample_annotation.json", crowd)
    edit(root / "results.json", spoil)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder, arguments = tmp_path_factory.mktemp("cases"), []
    for seed in SEEDS:
        write_case(root := folder / str(seed), seed)
        arguments += [root, "v1.0-mini", "mini_val", root / "results.json", root / "devkit"]
    subprocess.run([*TRACKING_DEVKIT, *arguments], check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("seed", SEEDS)
def test_every_figure_equals_the_devkits(cases, seed):
    root = cases / str(seed)
    run = run_plainly(NuScenesTracking, root, root / "results.json", "mini_val", shards=2)
    for name in ("metrics_summary.json", "metrics_details.json"):
        (root / name).write_bytes(run.scores.files[name])
    assert largest_difference(root, root / "devkit") < 1e-7
    assert run.metrics["amota"] > 0
    assert run.records.filter(pl.col("history").list.len() > 1).height > 0
    assert run.records["filled"].sum() > 10


def test_tracks_that_lie_on_their_labels_agree_within_the_devkits_rounding(tmp_path):
    """The devkit takes a distance from the squares of map coordinates, so zero is not quite 0."""
    write_case(tmp_path, seed=0)
    labels = json.loads((tmp_path / "v1.0-mini/sample_annotation.json").read_text())
    records = run_plainly(NuScenesTracking, tmp_path, tmp_path / "results.json", "mini_val").records
    classes = dict(records.filter(kind="label").select("label_track", "class").rows())

    def copy_labels(document):
        document["results"] = {sample: [] for sample in document["results"]}
        for label in (each for each in labels if each["instance_token"] in classes):
            track = label["instance_token"]
            box = {key: label[key] for key in ("sample_token", "translation", "size", "rotation")}
            box |= {"tracking_id": track, "tracking_name": classes[track], "tracking_score": 1.0}
            document["results"][label["sample_token"]].append(box | {"velocity": [0, 0]})

    edit(results := tmp_path / "results.json", copy_labels)
    arguments = [tmp_path, "v1.0-mini", "mini_val", results, tmp_path / "devkit"]
    subprocess.run([*TRACKING_DEVKIT, *arguments], check=True, capture_output=True)
    official = json.loads((tmp_path / "devkit/metrics_summary.json").read_text())
    metrics = run_plainly(NuScenesTracking, tmp_path, results, "mini_val").metrics
    assert metrics["motp"] < 1e-9
    assert metrics["amotp"] == pytest.approx(official["amotp"], abs=1e-4)

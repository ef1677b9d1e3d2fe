"""The demo's data: a small world, and two models of different quality."""

from typing import NamedTuple

from highbeam.storage import files
from highbeam.synthetic.models import Model, write_submission
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.world import World, make_scene

WORLD = World([f"synthetic-{number:04d}" for number in range(30)])
SPLIT = "demo"
BASELINE = Model(clutter=70, seed=1)
CANDIDATE = Model(night_recall=0.55, noise_m=0.22, clutter=70, seed=2)
"""A little more precise than the baseline, and much worse at night."""


class DemoData(NamedTuple):
    truth: str
    baseline: str
    candidate: str


def write_demo_data(folder: str, world: World = WORLD) -> DemoData:
    """The data root, which has the split `demo`, and a submission of each model."""
    data = DemoData(*(files.join(folder, n) for n in ("truth", "baseline.json", "candidate.json")))
    write_tables(world, files.join(data.truth, "v1.0-synthetic"), {SPLIT: world.scenes})
    scenes = [make_scene(world, number) for number in range(len(world.scenes))]
    write_submission(BASELINE, scenes, data.baseline)
    write_submission(CANDIDATE, scenes, data.candidate)
    return data

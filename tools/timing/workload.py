"""Synthetic workloads the size of nuScenes val, generated once under `.work/`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

import highbeam
from highbeam.protocols.nuscenes.splits import SPLITS
from highbeam.synthetic.models import Model, flat_table, predict, write_submission
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.world import World, make_scene

WORK = Path(__file__).parents[2] / ".work"
MODEL = Model(clutter=500, seed=1)
OTHER_MODEL = replace(MODEL, night_recall=0.7, seed=2)

# The row counts of v1.0-trainval: 34,000 samples, 1.2 M annotations and 2.6 M sensor frames.
TRAINVAL = World(sorted(SPLITS["train"] + SPLITS["val"]), 40, 75, frames_per_sample=77)


@dataclass(frozen=True)
class Workload:
    """Each file is written when it is first asked for."""

    folder: Path
    world: World
    split: str
    scenes: list[str]

    @property
    def truth(self) -> Path:
        """The data root."""
        version = self.folder / "truth" / "v1.0-trainval"
        if _absent(version / "scene.json"):
            write_tables(self.world, str(version), {"all": self.world.scenes})
        return version.parent

    @property
    def prepared(self) -> Path:
        if _absent((folder := self.folder / "prepared") / "truth.json"):
            highbeam.prepare("nuscenes", truth=self.truth, split=self.split, output=folder)
        return folder

    @property
    def predictions(self) -> Path:
        """The submission JSON, of 500 boxes per sample."""
        if _absent(path := self.folder / "results.json"):
            write_submission(MODEL, (make_scene(self.world, n) for n in self.numbers), str(path))
        return path

    def table(self, model: Model = MODEL) -> Path:
        """A model's predictions as Parquet. The default's are those of `predictions`."""
        if _absent(path := self.folder / f"results-{model.seed}.parquet"):
            scenes = (make_scene(self.world, number) for number in self.numbers)
            pl.concat(flat_table(predict(model, scene)) for scene in scenes).write_parquet(path)
        return path

    @property
    def numbers(self) -> list[int]:
        return [number for number, name in enumerate(self.world.scenes) if name in self.scenes]


def val_workload() -> Workload:
    """6,000 samples and 3 M predicted boxes, in tables the size of v1.0-trainval."""
    return Workload(WORK / "val", TRAINVAL, "val", SPLITS["val"])


def tenfold_workload() -> Workload:
    """60,000 samples and 30 M predicted boxes. It is scored from prepared truth."""
    scenes = [f"synthetic-{number:04d}" for number in range(10 * len(SPLITS["val"]))]
    world = replace(TRAINVAL, scenes=scenes, frames_per_sample=3)
    return Workload(WORK / "tenfold", world, "all", scenes)


def _absent(path: Path) -> bool:
    if not path.exists():
        print(f"Generating {path.relative_to(WORK)}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
    return not path.exists()

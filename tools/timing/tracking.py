"""`nuscenes-tracking` beside the devkit, on a synthetic val. Run nothing else meanwhile.

The devkit gets every fifth scene, unless `--whole` is given.
"""

import json
import sys
from pathlib import Path

import typer

from highbeam.protocols.nuscenes.splits import SPLITS
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.trackers import Tracker, write_tracks
from highbeam.synthetic.world import World, make_scene
from tools.timing.agreement import largest_difference
from tools.timing.measure import Measured, markdown, measure
from tools.timing.nuscenes import DEVKIT, HIGHBEAM, RUNS, typical
from tools.timing.workload import WORK

TRACKING_DEVKIT = [*DEVKIT[:2], Path(__file__).with_name("run_tracking_devkit.py")]
TRACKER, VERSION = Tracker(ghosts=4), "v1.0-trainval"


def workload(step: int) -> tuple[Path, Path]:
    """Tables of every `step`-th scene of val alone, as the split `val`, and a submission."""
    world, root = World(SPLITS["val"][::step], 40, 75), WORK / f"tracking-{step}"
    if not (predictions := root / "results.json").exists():
        write_tables(world, str(root / VERSION), {})
        scenes = (make_scene(world, number) for number in range(len(world.scenes)))
        write_tracks(TRACKER, scenes, str(predictions))
    return root, predictions


def row(name: str, predictions: Path, run: Measured, devkit_s: float) -> list[object]:
    lists = json.loads(predictions.read_bytes())["results"].values()
    sizes = f"{len(lists):,}", f"{sum(map(len, lists)):,}"
    speed = f"{devkit_s / run.seconds:.0f}x" if devkit_s else ""
    return [name, *sizes, f"{run.seconds:.1f}", f"{run.peak_bytes / 1e9:.2f}", speed]


def main(*, whole: bool = False, devkit: bool = True, repeats: int = 3) -> None:
    rows = []
    for step in (5, 1):
        (root, predictions), ours, devkit_s = workload(step), RUNS / f"tracking-{step}", 0.0
        flags = ["--truth", root, "--split", "val", "--predictions", predictions, "--output", ours]
        run = typical([*HIGHBEAM, "evaluate", "nuscenes-tracking", *flags], repeats, ours)
        if devkit and whole == (step == 1):
            theirs = RUNS / "tracking-devkit"
            official = measure([*TRACKING_DEVKIT, root, VERSION, "val", predictions, theirs])
            rows.append(row("nuscenes-devkit", predictions, official, devkit_s := official.seconds))
            print(f"The largest difference is {(apart := largest_difference(ours, theirs)):.1e}.")
            if not apart <= 1e-7:
                sys.exit("The figures disagree.")
        rows.append(row("highbeam", predictions, run, devkit_s))
    print(markdown(["Evaluator", "Samples", "Boxes", "Seconds", "GB", "Speed"], rows))


if __name__ == "__main__":
    typer.run(main)

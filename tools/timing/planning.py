"""`nuscenes-planning` beside `nuscenes` detection, on the tables of a synthetic val.

Whole processes are timed. Run nothing else meanwhile.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import highbeam
from highbeam.synthetic.planners import Planner, write_paths
from highbeam.synthetic.world import make_scene
from tools.timing.measure import markdown
from tools.timing.nuscenes import HIGHBEAM, RUNS, typical
from tools.timing.workload import val_workload


def main(repeats: int = 3) -> None:
    work = val_workload()
    paths = work.folder / "paths.json"
    write_paths(Planner(), (make_scene(work.world, number) for number in work.numbers), str(paths))

    def seconds(benchmark: str, truth: Path, predictions: Path, times: int = repeats) -> float:
        flags = ["--truth", truth, "--split", work.split, "--predictions", predictions]
        output = RUNS / "planning"
        command = [*HIGHBEAM, "evaluate", benchmark, *flags, "--output", output]
        return typical(command, times, output).seconds

    def all_three(truth: Path) -> list[float]:
        detection = (seconds("nuscenes", truth, each) for each in (work.predictions, work.table()))
        return [seconds("nuscenes-planning", truth, paths), *detection]

    with TemporaryDirectory() as scratch:
        os.environ["HIGHBEAM_CACHE_DIR"] = ""
        timed = {"Tables, first run": all_three(work.truth)}
        os.environ["HIGHBEAM_CACHE_DIR"] = f"{scratch}/cache"
        seconds("nuscenes-planning", work.truth, paths, times=1)
        timed["Tables, with the cache"] = all_three(work.truth)
        prepared = Path(scratch, "prepared")
        highbeam.prepare("nuscenes-planning", truth=work.truth, split=work.split, output=prepared)
        timed["Prepared truth"] = all_three(prepared)

    rows = ([name, *(f"{each:.1f} s" for each in times)] for name, times in timed.items())
    print(markdown(["Truth", "Planning", "Detection, JSON", "Detection, Parquet"], rows))
    if any(planning > min(detection) for planning, *detection in timed.values()):
        sys.exit("Planning takes longer than detection.")


if __name__ == "__main__":
    typer.run(main)

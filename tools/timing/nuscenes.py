"""highbeam beside nuscenes-devkit on a synthetic workload the size of nuScenes val.

Whole processes are timed, with default settings, checks and outputs. Run nothing else meanwhile.
"""

import json
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

import highbeam
from tools.timing.agreement import largest_difference
from tools.timing.measure import Measured, markdown, measure
from tools.timing.workload import WORK, tenfold_workload, val_workload

HIGHBEAM = [sys.executable, "-m", "highbeam"]
DEVKIT = [WORK / "devkit" / "bin" / "python", "-P", Path(__file__).with_name("run_devkit.py")]
RUNS = WORK / "benchmark"
TOLERANCE = 1e-9


def typical(command: list[object], repeats: int, output: Path | None = None) -> Measured:
    """The median time and the highest memory. Each run starts without its `output`."""
    runs = []
    for _ in range(repeats):
        if output:
            shutil.rmtree(output, ignore_errors=True)
        runs.append(measure(command))
    seconds, peak = median(run.seconds for run in runs), max(run.peak_bytes for run in runs)
    return Measured(seconds, peak, runs[-1].stdout)


def evaluate(name: str, truth: Path, split: str, predictions: Path, repeats: int) -> Measured:
    inputs = ["--truth", truth, "--split", split, "--predictions", predictions]
    command = [*HIGHBEAM, "evaluate", "nuscenes", *inputs, "--output", RUNS / name]
    return typical(command, repeats, RUNS / name)


def require_agreement(what: str, difference: float) -> None:
    print(f"{what}: the largest difference is {difference:.1e}")
    if not difference <= TOLERANCE:
        raise SystemExit("The figures disagree.")


def row(name: str, ours: Measured, devkit: float | None, loading: float | None) -> list[str]:
    return [
        name,
        f"{ours.seconds:.2f} s",
        f"{ours.peak_bytes / 1e9:.2f} GB",
        f"{devkit / ours.seconds:.1f}x" if devkit else "",
        f"{ours.seconds / loading:.2f}" if loading else "",
    ]


def main(
    devkit: Annotated[bool, typer.Option(help="Without it, json.load is the yardstick.")] = True,
    tenfold: Annotated[bool, typer.Option(help="Also 30 M boxes: 15 GB of disk.")] = False,
    real: Annotated[Path | None, typer.Option(help="Holds mini_val/ and fastbev/.")] = None,
    repeats: int = 3,
) -> None:
    os.environ["HIGHBEAM_CACHE_DIR"] = ""
    work = val_workload()
    cases = {
        "Raw tables, submission JSON": ("raw", work.truth, work.split, work.predictions),
        "Prepared truth, submission JSON": (
            "prepared",
            work.prepared,
            work.split,
            work.predictions,
        ),
        "Prepared truth, Parquet": ("parquet", work.prepared, work.split, work.table()),
    }
    ours = {title: evaluate(*case, repeats) for title, case in cases.items()}
    arrays = typical(
        [sys.executable, "-m", "tools.timing.in_memory", work.prepared, work.table()], repeats
    )
    timed = json.loads(arrays.stdout)
    loading = measure(
        [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", work.predictions]
    )

    runs = {name: highbeam.load_run(RUNS / name) for name, *_ in cases.values()}
    for name in ("prepared", "parquet"):
        if runs[name].metrics != runs["raw"].metrics:
            raise SystemExit(f"The {name} run differs from the raw one.")
    expected = runs["raw"].metrics
    differences = (abs((v or 0) - (expected[k] or 0)) for k, v in timed["metrics"].items())
    require_agreement("Arrays against files", max(differences))

    rows, whole, phases = [row("`json.load` of the submission", loading, None, None)], None, {}
    if devkit:
        theirs = measure(
            [*DEVKIT, work.truth, "v1.0-trainval", work.split, work.predictions, RUNS / "devkit"]
        )
        require_agreement("Against the devkit", largest_difference(RUNS / "raw", RUNS / "devkit"))
        whole, phases = theirs.seconds, json.loads(theirs.stdout)
        rows.append(row("nuscenes-devkit", theirs, None, None))
        print("The devkit's phases:", ", ".join(f"{k} {v:.0f} s" for k, v in phases.items()))
    rows += [row(title, each, whole, loading.seconds) for title, each in ours.items()]
    in_memory = arrays._replace(seconds=timed["seconds"])
    rows.append(
        row("Arrays in memory, against its scoring", in_memory, phases.get("scoring"), None)
    )
    if tenfold:
        large = tenfold_workload()
        scaled = evaluate("tenfold", large.prepared, large.split, large.predictions, 1)
        rows.append(row("Ten times the samples, prepared, JSON", scaled, None, None))
    if real:
        truth, predictions = real / "mini_val", real / "fastbev" / "results_nusc.json"
        theirs = typical(
            [*DEVKIT, truth, "v1.0-mini", "mini_val", predictions, RUNS / "mini-devkit"], repeats
        )
        small = evaluate("mini", truth, "mini_val", predictions, repeats)
        rows += [
            row("Real mini_val, devkit", theirs, None, None),
            row("Real mini_val", small, theirs.seconds, None),
        ]
    rows.append(row("`highbeam --help`", typical([*HIGHBEAM, "--help"], repeats), None, None))
    print(
        markdown(["Case", "Wall time", "Peak memory", "Against the devkit", "Of `json.load`"], rows)
    )

    stages = [defaultdict(float, run.manifest.worker_seconds) for run in runs.values()]
    shown = [stage for stage in stages[0] if max(each[stage] for each in stages) >= 0.05]
    print()
    print(
        markdown(
            ["Worker seconds", *runs], ([s, *(f"{each[s]:.2f}" for each in stages)] for s in shown)
        )
    )


if __name__ == "__main__":
    typer.run(main)

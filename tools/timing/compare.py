"""A comparison of two val-sized nuScenes runs, against the time of one evaluation."""

import sys

import polars as pl

from tools.timing.measure import markdown, measure
from tools.timing.workload import OTHER_MODEL, Workload, val_workload

HIGHBEAM = [sys.executable, "-m", "highbeam"]


def main(workload: Workload) -> None:
    baseline, candidate, output = (workload.folder / "compare" / name for name in "abc")
    evaluate = [*HIGHBEAM, "evaluate", "nuscenes", "--split", workload.split, "--overwrite"]
    evaluate += ["--truth", str(workload.truth)]
    other = workload.table(OTHER_MODEL)
    evaluation = measure([*evaluate, "--predictions", workload.predictions, "--output", baseline])
    measure([*evaluate, "--predictions", other, "--output", candidate])
    comparison = measure([*HIGHBEAM, "compare", baseline, candidate, "--output", output])

    rows = [
        [name, f"{seconds:.1f}", f"{seconds / evaluation.seconds:.2f}", f"{peak / 1e9:.2f}"]
        for name, (seconds, peak, _) in {"evaluate": evaluation, "compare": comparison}.items()
    ]
    print(markdown(["Command", "Seconds", "Evaluations", "Peak GB"], rows))
    bounded = pl.read_parquet(output / "changes.parquet").drop_nulls("low")
    slices = bounded["slice"].drop_nulls().n_unique()
    print(f"\n{bounded.height:,} intervals of 1,000 replicates, in the run and {slices} slices.")


if __name__ == "__main__":
    main(val_workload())

"""Times `boxes` on synthetic logs, beside the same boxes in tables that have a `sample`.

python -m tools.timing.fleet [--drives 25 100] [--label-hertz 2]

A drive has about 100,000 predicted boxes. The logs are paired by time, and moved by their poses.
"""

import argparse
import json
import sys
from pathlib import Path

import polars as pl

from examples.fleet import Drive
from tools.timing.measure import markdown, measure
from tools.timing.workload import WORK

SETTINGS = {
    "sample": ["unlabelled_samples=skip"],
    "time": ["timestamp_unit=ns", "truth_frame=map", "prediction_frame=ego", "poses={}/poses"],
}


def write_drive(folder: Path, drive: Drive, label_hertz: int) -> None:
    labels = drive.boxes(drive.times(label_hertz, margin_s=0.5)).drop("track")
    found = drive.predictions().drop("track")
    start = drive.times(1)[0]
    tick = ((pl.col("timestamp") - start) / 1e8).round().cast(pl.Int64)
    sample = pl.format("{}/{}", "scene", tick).alias("sample")
    ego = drive.vehicle(labels["timestamp"].to_numpy()).select("x", "y", "yaw")
    placed = labels.hstack(ego.select(pl.all().name.prefix("ego_")))
    tables = {
        "time/truth": labels,
        "time/predictions": drive.seen_from_vehicle(found),
        "time/poses": drive.poses(),
        "sample/truth": placed.with_columns(sample).drop("timestamp"),
        "sample/predictions": found.with_columns(sample).drop("scene", "timestamp"),
    }
    for name, table in tables.items():
        table.write_parquet(folder / name / f"{drive.number:04d}.parquet", mkdir=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drives", type=int, nargs="+", default=[25, 100])
    parser.add_argument("--label-hertz", type=int, choices=[2, 10], default=2)
    arguments, rows = parser.parse_args(), []
    for drives in arguments.drives:
        folder = WORK / f"fleet-{drives}-{arguments.label_hertz}"
        if not (folder / "sample/predictions" / f"{drives - 1:04d}.parquet").exists():
            for number in range(drives):
                write_drive(folder, Drive(number, seconds=100, objects=106), arguments.label_hertz)
        boxes = pl.scan_parquet(folder / "time/predictions").select(pl.len()).collect().item()
        seconds = {}
        for pairing, settings in SETTINGS.items():
            own = folder / pairing
            flags = [f"--{side}={own / side}" for side in ("truth", "predictions")]
            flags += [f"--set={each.format(own)}" for each in settings]
            command = [sys.executable, "-m", "highbeam", "evaluate", "boxes", *flags]
            seconds[pairing], peak, _ = measure([*command, "--output", own / "run", "--overwrite"])
            figure = json.loads((own / "run/metrics.json").read_text())["mAP@0.5"]
            cost = seconds[pairing] / seconds["sample"]
            cells = (f"{seconds[pairing]:.1f}", f"{cost:.2f}", f"{peak / 1e9:.2f}", f"{figure:.6f}")
            rows.append([f"{boxes:,}", pairing, *cells])
    print(markdown(["Predicted boxes", "Paired by", "Seconds", "Cost", "GB", "mAP@0.5"], rows))


if __name__ == "__main__":
    main()

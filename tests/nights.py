"""A small nightly set-up on the boxes benchmark: 12 scenes of 10 cars."""

import polars as pl
import yaml

CARS = pl.DataFrame(
    [
        (f"s{scene:02d}", f"scene-{scene:02d}", "car", 10.0 * car, 0.0, 0.0, 4.0, 2.0, 1.5, 0.0)
        for scene in range(12)
        for car in range(10)
    ],
    ["sample", "scene", "class", "x", "y", "z", "dx", "dy", "dz", "yaw"],
    orient="row",
)
METRIC = "mAP@0.5"


def interrupt(*_, **__):
    raise KeyboardInterrupt


class Site:
    """A folder with the truth, a nightly file, and predictions as they arrive."""

    def __init__(self, folder, models=("lidar",), **keys):
        self.folder, self.output, self.config = folder, folder / "out", folder / "nightly.yaml"
        folder.mkdir(exist_ok=True)
        CARS.write_csv(folder / "truth.csv")
        self.keys = {
            "output": "out",
            "benchmark": "boxes",
            "truth": "truth.csv",
            "predictions": "predictions/{model}/{date}.csv",
            "gates": [{"metric": METRIC, "max_regression": 0.05, "significant": True}],
            "models": [{"name": name} for name in models],
        }
        self.configure(**keys)

    def configure(self, **keys):
        self.keys |= keys
        self.config.write_text(yaml.safe_dump(self.keys))

    def deliver(self, day, found, model="lidar"):
        """Predictions for a day of March 2026 that hit the first `found` cars and nothing else."""
        path = self.folder / "predictions" / model / f"2026-03-{day:02d}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        CARS.sort("x", "sample").head(found).with_columns(score=0.9).write_csv(path)
        return path

    def add_labels(self, count):
        """Makes the truth the cars and `count` more, which no predictions find."""
        more = CARS.head(count).with_columns(y=50.0)
        pl.concat([CARS, more]).write_csv(self.folder / "truth.csv")

    def arguments(self, day):
        return "nightly", self.config, "--date", f"2026-03-{day:02d}"

    def history(self, model="lidar"):
        """Day -> (status, day of the baseline)."""
        nights = pl.read_parquet(self.output / "history.parquet", glob=False).filter(model=model)
        rows = nights.select(pl.col("date").dt.day(), "status", pl.col("baseline_date").dt.day())
        return {day: (status, baseline) for day, status, baseline in rows.iter_rows()}

    def scores(self):
        """Day -> the metric."""
        rows = pl.read_parquet(self.output / "metrics.parquet", glob=False).filter(metric=METRIC)
        return dict(rows.select(pl.col("date").dt.day(), "value").iter_rows())

    def snapshot(self):
        found = (path for path in self.output.rglob("*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in found if ".locks" not in path.parts}

    def runs(self):
        return len(list(self.output.rglob("run.json")))

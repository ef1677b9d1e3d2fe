"""The pixel F-beta of the Lyft Perception Challenge, pooled over all frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.protocols.lyft import checks
from highbeam.protocols.lyft import settings as lyft
from highbeam.protocols.lyft.settings import BETAS, CLASSES, LyftSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.bootstrap import Statistic
from highbeam.schemas.checks import Finding

COUNTS = ["true_positives", "false_positives", "false_negatives"]

Floats = NDArray[np.float64]


def count_errors(batch: Batch) -> pl.DataFrame:
    """A record for each frame and class."""
    return batch.labels.hstack(batch.predictions).with_columns(
        false_positives=pl.col("predicted_pixels") - pl.col("true_positives"),
        false_negatives=pl.col("label_pixels") - pl.col("true_positives"),
    )


def check_pixels(records: pl.DataFrame) -> list[Finding]:
    overfull = pl.sum_horizontal(COUNTS) > pl.col("width") * pl.col("height")
    unsound = overfull | (pl.min_horizontal(COUNTS) < 0)
    return [
        checks.PIXELS_ADD_UP.test(records, unsound, pl.format("frame {}, {}", "sample", "class"))
    ]


def f_beta(counts: NDArray[Any], beta: float) -> Floats:
    """F-beta of the `COUNTS` on the last axis. With no hit it is 0, and officially nan."""
    hits, false_alarms, misses = np.moveaxis(counts, -1, 0)
    weighted = (1 + beta**2) * hits
    return np.asarray(weighted / np.where(hits, weighted + beta**2 * misses + false_alarms, 1))


def fps_penalty(fps: float) -> float:
    """Each frame a second below the target costs one point. Being faster earns nothing."""
    return max(0.0, lyft.TARGET_FPS - fps)


def challenge_score(car_f: Any, road_f: Any, fps: float) -> Any:
    return 100 * (car_f + road_f) / 2 - fps_penalty(fps)


def pooled_metrics(pooled: Mapping[str, NDArray[Any]], fps: float | None) -> dict[str, Floats]:
    """Every metric, from each class's `COUNTS` on the last axis. NaN stands for undefined."""
    metrics = {}
    for name, beta in BETAS.items():
        hits, false_alarms, misses = np.moveaxis(pooled[name], -1, 0)
        with np.errstate(invalid="ignore"):
            metrics[f"{name}_precision"] = hits / (hits + false_alarms)
            metrics[f"{name}_recall"] = hits / (hits + misses)
        metrics[f"{name}_f"] = f_beta(pooled[name], beta)
    car, road = metrics["car_f"], metrics["road_f"]
    unknown = np.full_like(car, np.nan)
    return metrics | {
        "average_f": (car + road) / 2,
        "fps_penalty": unknown if fps is None else np.full_like(car, fps_penalty(fps)),
        "score": unknown if fps is None else challenge_score(car, road, fps),
    }


def score_frames(
    by_class: Mapping[str, pl.DataFrame], fps: float | None
) -> dict[str, float | None]:
    pooled = {name: by_class[name][COUNTS].to_numpy().sum(axis=0) for name in CLASSES}
    metrics = pooled_metrics(pooled, fps)
    return {name: None if np.isnan(value) else float(value) for name, value in metrics.items()}


def frame_costs(name: str, records: pl.LazyFrame) -> pl.DataFrame:
    """One class's frames in order, each with its own `f` and its `cost`.

    The cost is the points that the score would gain with this mask perfect. Unlike a frame's own
    F, which is null with nothing true or predicted, it does not rank a speck above a missed truck.
    """
    frames = records.select("sample", "row", *COUNTS).sort("row").collect()
    counts, beta = frames[COUNTS].to_numpy(), BETAS[name]
    pooled = counts.sum(axis=0)
    perfect = np.zeros_like(counts)
    perfect[:, 0] = counts[:, 0] + counts[:, 2]
    gain = f_beta(pooled - counts + perfect, beta) - f_beta(pooled, beta)
    own = np.where(counts.any(axis=1), f_beta(counts, beta), np.nan)
    return frames.with_columns(
        f=pl.Series(own, nan_to_null=True), cost=pl.Series(100 * gain / len(CLASSES))
    )


def worst_frames(by_class: Mapping[str, pl.DataFrame], count: int) -> pl.DataFrame:
    """The frames with errors that cost most, the earlier first among equals."""
    frames = pl.concat(by_class[name] for name in CLASSES).group_by("row", "sample")
    errors = pl.col("false_positives") + pl.col("false_negatives")
    return (
        frames.agg(pl.col("cost").sum(), errors=errors.sum())
        .filter(pl.col("errors") > 0)
        .sort("cost", "errors", "row", descending=[True, True, False])
        .head(count)
    )


def check_predicted(metrics: Mapping[str, float | None]) -> Finding:
    empty = [name for name in CLASSES if metrics[f"{name}_precision"] is None]
    return checks.CLASS_WITHOUT_PREDICTIONS.found(empty, examined=len(CLASSES))


def resample_frames(records: pl.LazyFrame, settings: LyftSettings) -> dict[str | None, Statistic]:
    by_class = {
        name: records.filter(pl.col("class") == name).sort("sample").collect() for name in CLASSES
    }
    counts = {name: frames[COUNTS].to_numpy() for name, frames in by_class.items()}
    statistic = Statistic(
        by_class[CLASSES[0]]["sample"].to_list(),
        lambda weights: pooled_metrics(
            {name: weights @ each for name, each in counts.items()}, settings.fps
        ),
    )
    return {None: statistic}

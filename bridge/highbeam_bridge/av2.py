"""A stand-in for `evaluate` of `av2.evaluation.detection.eval`, which OpenPCDet calls.

It takes and gives pandas tables, and so needs pandas and PyArrow, as av2 does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import pi
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .runs import PathLike, evaluate_quietly, show_warnings

__all__ = ["DetectionCfg", "evaluate"]

_GROUP = ["log_id", "timestamp_ns", "category"]
_CENTRE, _SIZES = ["tx_m", "ty_m", "tz_m"], ["length_m", "width_m", "height_m"]
_BOX = [*_CENTRE, *_SIZES, "qw", "qx", "qy", "qz"]
_TINY, _HUGE = 1e-30, 1e12
_THRESHOLDS_M = (0.5, 1.0, 2.0, 4.0)
_WORST_ERRORS = {"ATE": 2.0, "ASE": 1.0, "AOE": pi}
_FIXED: dict[str, Any] = {
    "affinity_thresholds_m": _THRESHOLDS_M,
    "max_num_dts_per_category": 100,
    "tp_threshold_m": 2.0,
}


@dataclass(frozen=True)
class DetectionCfg:
    """The arguments of av2's class that may differ from the protocol. No `categories` is all 26."""

    categories: Sequence[str] = ()
    dataset_dir: PathLike | None = None
    eval_only_roi_instances: bool = True
    max_range_m: float = 150.0
    num_recall_samples: int = 101


def evaluate(
    dts: pd.DataFrame,
    gts: pd.DataFrame,
    cfg: Any,
    n_jobs: int = 8,
    *,
    run_dir: PathLike | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The predictions and the labels with their outcomes, and the metrics to three decimals.

    `cfg` is av2's `DetectionCfg` or this module's. highbeam uses every core, whatever `n_jobs` is.
    """
    for name, official in _FIXED.items():
        if not np.array_equal(getattr(cfg, name, official), official):
            raise InputError(f"cfg.{name} is {getattr(cfg, name)}, and must be {official}.")
    if cfg.eval_only_roi_instances and cfg.dataset_dir is None:
        raise InputError("The region of interest needs cfg.dataset_dir, such as sensor/val.")
    dts, gts = _in_order(dts, "dts", "score"), _in_order(gts, "gts", "num_interior_pts")
    # av2 finds a box without a centre out of range.
    placed = np.flatnonzero(
        np.abs(dts[_CENTRE].to_numpy(float)).max(axis=1) < cfg.max_range_m * 1e3
    )
    written, of_dts = _usable(dts.iloc[placed], "dts", "score")
    labels, of_gts = _usable(gts, "gts", "num_interior_pts")
    settings = {
        "roi": bool(cfg.eval_only_roi_instances),
        "max_range_m": cfg.max_range_m,
        "recall_samples": cfg.num_recall_samples,
        "missing_samples": "empty",
        "unlabelled_samples": "empty",
    }
    with TemporaryDirectory(prefix="highbeam-") as scratch:
        truth, predictions = Path(scratch, "truth"), Path(scratch, "predictions.feather")
        _write_logs(truth, labels, cfg.dataset_dir if settings["roi"] else None)
        written.to_feather(predictions)
        output = run_dir or Path(scratch, "run")
        run = evaluate_quietly(
            "av2", output, settings, overwrite=True, truth=truth, predictions=predictions
        )
        wanted = ["kind", "sample", "row", "apart_m", "ate", "ase", "aoe"]
        records = pd.read_parquet(Path(run.path, "matches"), columns=wanted)
    show_warnings([*of_dts, *of_gts, *run.warnings.values()])

    found, labelled = (records[records["kind"] == kind] for kind in ("prediction", "label"))
    log_starts = gts["log_id"].to_numpy(str).searchsorted
    starts = log_starts(labelled["sample"].str.rsplit("/", n=1).str[0].to_numpy(str))
    found = found.set_index(placed[found["row"]]).reindex(range(len(dts)))
    labelled = labelled.set_index(starts + labelled["row"].to_numpy()).reindex(range(len(gts)))
    # av2 marks a label that any prediction picked, however far away that was.
    labelled["apart_m"] *= 0
    return (
        _with_outcomes(dts, found, gts[labelled["kind"].notna().to_numpy()]),
        _with_outcomes(gts, labelled, dts[found["kind"].notna().to_numpy()]),
        _metrics_table(run.metrics, cfg.categories),
    )


def _in_order(boxes: pd.DataFrame, name: str, own: str) -> pd.DataFrame:
    """By log, time and class, as av2 returns them."""
    for column in (each for each in (*_GROUP, *_BOX, own) if each not in boxes):
        raise InputError(f"{name} has no column {column!r}. If it is an index, use reset_index().")
    return boxes.astype({"log_id": str, "category": str}).sort_values(_GROUP)


def _usable(boxes: pd.DataFrame, name: str, own: str) -> tuple[pd.DataFrame, list[str]]:
    """With the nearest numbers that highbeam takes, as av2 scores any box. Also the warning."""
    usable, columns = boxes[[*_GROUP, *_BOX, own]].reset_index(drop=True), [*_BOX, own]
    given = usable[columns].to_numpy(float)
    numbers = np.nan_to_num(given, nan=-_HUGE).clip(-_HUGE, _HUGE)
    numbers[:, 3:6] = numbers[:, 3:6].clip(min=_TINY)
    numbers[~(np.isfinite(given[:, 6:10]).all(1) & given[:, 6:10].any(1)), 6:10] = 1, 0, 0, 0
    # A size that has underflowed to zero is scored exactly as in av2.
    changed = np.flatnonzero(~(np.abs(numbers - given) <= _TINY).all(axis=1))
    usable[columns] = numbers
    if not len(changed):
        return usable, []
    first = boxes.iloc[changed[0]]
    return usable, [
        f"{len(changed):,} of {len(boxes):,} boxes of {name} have a negative size, no rotation, or "
        "a number that is huge or not finite [unusable_boxes]\n"
        f"    {', '.join(f'{column} {first[column]}' for column in usable)}\n"
        "    Each is scored with the nearest usable numbers, so ASE and AOE can differ from av2's."
    ]


def _write_logs(folder: Path, gts: pd.DataFrame, split: PathLike | None) -> None:
    """The caller's labels, beside links to the data set's maps and poses."""
    for key, labels in gts.groupby("log_id"):
        log = str(key)
        if Path(log).name != log or log == "..":
            raise InputError(f"gts has the log_id {log!r}, which cannot be the name of a folder.")
        (folder / log).mkdir(parents=True)
        labels.reset_index(drop=True).to_feather(folder / log / "annotations.feather")
        if split is None:
            continue
        for name in ("map", "city_SE3_egovehicle.feather"):
            source = Path(split, log, name)
            if not source.exists():
                raise InputError(f"{source}: no such file or folder. Check cfg.dataset_dir.")
            (folder / log / name).symlink_to(source.resolve())


def _with_outcomes(
    boxes: pd.DataFrame, records: pd.DataFrame, others: pd.DataFrame
) -> pd.DataFrame:
    """`records` has a row for each box, and `others` are the other side's boxes that count.

    av2 leaves the errors at 0 where it had nothing to match.
    """
    evaluated = records["kind"].notna().to_numpy()
    groups, opposed = (pd.MultiIndex.from_frame(each[_GROUP]) for each in (boxes, others))
    matched = evaluated & groups.isin(opposed)
    outcomes: dict[Any, Any] = {metres: records["apart_m"] < metres for metres in _THRESHOLDS_M}
    for name, worst in _WORST_ERRORS.items():
        outcomes[name] = records[name.lower()].fillna(worst) * matched
    boxes = boxes.copy()
    for name, values in {**outcomes, "is_evaluated": evaluated}.items():
        boxes[name] = np.asarray(values, float)
    return boxes


def _metrics_table(metrics: Any, categories: Sequence[str]) -> pd.DataFrame:
    categories = [getattr(name, "value", name) for name in categories]  # av2 has an enum of them.
    scored = [name[len("CDS/") :] for name in metrics if name.startswith("CDS/")]
    for name in sorted(set(categories) - set(scored)):
        raise InputError(f"cfg.categories has {name!r}, and av2 scores {', '.join(scored)}.")
    rows, columns = list(categories or scored), ["AP", *_WORST_ERRORS, "CDS"]
    table = pd.DataFrame(
        [[metrics[f"{m}/{name}"] for m in columns] for name in rows], rows, columns
    )
    table.loc["AVERAGE_METRICS"] = table.mean()
    return table.round(3)

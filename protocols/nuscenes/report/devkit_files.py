"""`metrics_summary.json` and `metrics_details.json`, in the devkit's own format."""

import json
from math import nan
from typing import Any

import msgspec

from highbeam.protocols.nuscenes.curves import RECALLS
from highbeam.protocols.nuscenes.result import Result
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings

SUMMARY = "metrics_summary.json"
DETAILS = "metrics_details.json"

ERROR_NAMES = dict(
    zip(ERRORS, ("trans_err", "scale_err", "orient_err", "vel_err", "attr_err"), strict=True)
)
CONFIG_KEYS = (
    "class_range",
    "dist_fcn",
    "dist_ths",
    "dist_th_tp",
    "min_recall",
    "min_precision",
    "max_boxes_per_sample",
    "mean_ap_weight",
)


def devkit_files(
    result: Result, meta: Any, seconds: float, settings: NuScenesSettings
) -> dict[str, bytes]:
    # The devkit writes a bare NaN for an error that a class does not have.
    summary = json.dumps(
        _summary(result, settings) | {"eval_time": seconds, "meta": meta}, indent=2
    )
    details = msgspec.json.format(msgspec.json.encode(_details(result, settings)))
    return {SUMMARY: summary.encode(), DETAILS: details}


def _summary(result: Result, settings: NuScenesSettings) -> dict[str, Any]:
    metrics = result.metrics
    errors = {ERROR_NAMES[e]: metrics[f"m{e}_{settings.dist_th_tp}"] or 0.0 for e in ERRORS}
    config = settings.model_dump(mode="json")
    return {
        "label_aps": {
            name: dict(zip(map(str, settings.dist_ths), each.score.aps, strict=True))
            for name, each in result.curves.items()
        },
        "mean_dist_aps": {name: metrics[f"map_{name}"] for name in result.curves},
        "mean_ap": metrics["map"],
        "label_tp_errors": {
            name: {
                ERROR_NAMES[error]: nan
                if error in settings.undefined_errors.get(name, ())
                else value
                for error, value in zip(ERRORS, each.score.errors, strict=True)
            }
            for name, each in result.curves.items()
        },
        "tp_errors": errors,
        "tp_scores": {name: max(0.0, 1 - error) for name, error in errors.items()},
        "nd_score": metrics["nds"],
        "cfg": {key: config[key] for key in CONFIG_KEYS},
    }


def _details(result: Result, settings: NuScenesSettings) -> dict[str, Any]:
    return {
        f"{name}:{threshold}": {
            "recall": RECALLS.tolist(),
            "precision": curve.precision.tolist(),
            "confidence": curve.score.tolist(),
            **dict(zip(ERROR_NAMES.values(), errors.tolist(), strict=True)),
        }
        for name, each in result.curves.items()
        for threshold, curve, errors in zip(
            settings.dist_ths, each.by_threshold, result.errors[name], strict=True
        )
    }

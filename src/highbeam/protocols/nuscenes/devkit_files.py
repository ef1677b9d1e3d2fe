"""`metrics_summary.json` and `metrics_details.json`, in the devkit's own format."""

import json
from collections.abc import Mapping
from math import nan
from typing import Any

import msgspec

from highbeam.protocols.nuscenes.curves import ClassCurves
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import Metrics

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
    metrics: Metrics, classes: Mapping[str, ClassCurves], meta: object, settings: NuScenesSettings
) -> dict[str, bytes]:
    seconds = sum(each.seconds for each in classes.values() if each.labels or each.predictions)
    summary = _summary(metrics, settings) | {"eval_time": seconds, "meta": meta}
    details = msgspec.json.format(msgspec.json.encode(_details(classes)))
    return {SUMMARY: json.dumps(summary, indent=2).encode(), DETAILS: details}


def _summary(metrics: Metrics, settings: NuScenesSettings) -> dict[str, Any]:
    errors = {ERROR_NAMES[e]: metrics[f"m{e}_{settings.dist_th_tp}"] for e in ERRORS}

    def class_error(name: str, error: str) -> float:
        """The devkit writes a bare NaN for an error that a class does not have, and 1 where no
        label has the value. An error whose mean is unknown is NaN too."""
        if (value := metrics[f"{error}_{settings.dist_th_tp}_{name}"]) is not None:
            return value
        undefined = error in settings.undefined_errors.get(name, ())
        return nan if undefined or metrics[f"m{error}_{settings.dist_th_tp}"] is None else 1.0

    config = settings.model_dump(mode="json")
    return {
        "label_aps": {
            name: {str(each): metrics[f"ap_{each}_{name}"] for each in settings.dist_ths}
            for name in settings.classes
        },
        "mean_dist_aps": {name: metrics[f"map_{name}"] for name in settings.classes},
        "mean_ap": metrics["map"],
        "label_tp_errors": {
            name: {ERROR_NAMES[error]: class_error(name, error) for error in ERRORS}
            for name in settings.classes
        },
        "tp_errors": errors,
        "tp_scores": {
            name: None if error is None else max(0.0, 1 - error) for name, error in errors.items()
        },
        "nd_score": metrics["nds"],
        "cfg": {key: config[key] for key in CONFIG_KEYS},
    }


def _details(classes: Mapping[str, ClassCurves]) -> dict[str, Any]:
    return {
        f"{name}:{threshold}": {
            "recall": curve.recall.tolist(),
            "precision": curve.precision.tolist(),
            "confidence": curve.score.tolist(),
            **dict(zip(ERROR_NAMES.values(), each.errors[threshold].tolist(), strict=True)),
        }
        for name, each in classes.items()
        for threshold, curve in each.precision.items()
    }

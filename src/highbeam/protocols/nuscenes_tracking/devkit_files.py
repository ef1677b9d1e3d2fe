"""`metrics_summary.json` and `metrics_details.json`, in the devkit's own format, with bare NaN."""

import json
from collections.abc import Mapping

import numpy as np

from highbeam.protocols.nuscenes.devkit_files import DETAILS, SUMMARY
from highbeam.protocols.nuscenes_tracking.scores import METRICS, ClassResult
from highbeam.protocols.nuscenes_tracking.settings import CLASSES, TrackingSettings

_COLOURS = dict(zip(CLASSES, ("C0", "C1", "C2", "C3", "C5", "C6", "C9"), strict=True))
_CONFIG_KEYS = {"class_range", "dist_fcn", "dist_th_tp", "min_recall", "max_boxes_per_sample"}
_CONFIG_KEYS |= {"metric_worst", "num_thresholds"}


def devkit_files(
    metrics: Mapping[str, float],
    results: Mapping[str, ClassResult],
    meta: object,
    settings: TrackingSettings,
) -> dict[str, bytes]:
    """`eval_time` is 0, so that the files are the same on every run."""
    config = settings.model_dump(mode="json", include=_CONFIG_KEYS) | {
        "tracking_names": list(settings.tracking_names or results),
        "pretty_tracking_names": settings.pretty_tracking_names or {n: n.title() for n in results},
        "tracking_colors": settings.tracking_colors or {n: _COLOURS.get(n, "C7") for n in results},
    }
    summary = {
        "label_metrics": {key: {n: metrics[f"{key}_{n}"] for n in results} for key in METRICS},
        "eval_time": 0.0,
        "cfg": config,
        **{key: metrics[key] for key in METRICS},
        "meta": meta,
    }
    details = {
        name: {
            "confidence": each.curves.thresholds[0].tolist(),
            "recall_hypo": np.where(each.has_hits, settings.target_recalls, np.nan).tolist(),
            **{key: values[0].tolist() for key, values in each.curves.figures.items()},
        }
        for name, each in results.items()
    }
    return {SUMMARY: json.dumps(summary, indent=2).encode(), DETAILS: json.dumps(details).encode()}

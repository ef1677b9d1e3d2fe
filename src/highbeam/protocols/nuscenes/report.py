"""A nuScenes result as its headline, tables, charts and files."""

from collections.abc import Iterator, Mapping

import numpy as np

from highbeam.protocols.nuscenes.curves import RECALLS, ClassCurves, first_scored_recall
from highbeam.protocols.nuscenes.devkit_files import devkit_files
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import Metrics, Scores
from highbeam.schemas.display import Chart, Section, Series, Table

Classes = Mapping[str, ClassCurves]

_ERROR_TITLES = (
    ("Translation error", "metres"),
    ("Scale error", "1 - IoU"),
    ("Orientation error", "radians"),
    ("Velocity error", "metres a second"),
    ("Attribute error", "1 - accuracy"),
)


def present(metrics: Metrics, classes: Classes, meta: object, settings: NuScenesSettings) -> Scores:
    errors = {f"m{error.upper()}": f"m{error}_{settings.dist_th_tp}" for error in ERRORS}
    return Scores(
        metrics=metrics,
        headline={"NDS": "nds", "mAP": "map", **errors},
        tables=[_class_table(metrics, classes, settings)],
        sections=[
            Section("Precision and recall", list(_precision_charts(classes, settings))),
            Section("Errors of the matches", list(_error_charts(metrics, classes, settings))),
        ],
        files=devkit_files(metrics, classes, meta, settings),
    )


def _class_table(metrics: Metrics, classes: Classes, settings: NuScenesSettings) -> Table:
    return Table(
        "Per class",
        ["class", "AP", *map(str.upper, ERRORS), "labels", "predictions"],
        [
            [
                name,
                metrics[f"map_{name}"],
                *(metrics[f"{error}_{settings.dist_th_tp}_{name}"] for error in ERRORS),
                each.labels,
                each.predictions,
            ]
            for name, each in classes.items()
        ],
    )


def _precision_charts(classes: Classes, settings: NuScenesSettings) -> Iterator[Chart]:
    for threshold in settings.dist_ths:
        series = [
            each.precision[threshold].series(name) for name, each in classes.items() if each.labels
        ]
        yield Chart(f"Within {threshold:g} m", "line", "recall", "precision", series)


def _error_charts(
    metrics: Metrics, classes: Classes, settings: NuScenesSettings
) -> Iterator[Chart]:
    """Each curve spans what is scored: from `min_recall` to the recall that its class reaches."""
    main = settings.dist_th_tp
    for index, (error, (title, unit)) in enumerate(zip(ERRORS, _ERROR_TITLES, strict=True)):
        series = []
        for name, each in classes.items():
            reached = np.flatnonzero(each.precision[main].score)
            reached = reached[reached >= first_scored_recall(settings)]
            if len(reached) and metrics[f"{error}_{main}_{name}"] is not None:
                values = each.errors[main][index, reached]
                series.append(Series(name, RECALLS[reached].tolist(), values.tolist()))
        if series:
            yield Chart(title, "line", "recall", unit, series)

"""A nuScenes result as its headline, tables, charts and files."""

from collections.abc import Iterator, Mapping

import numpy as np

from highbeam.protocols.nuscenes.curves import RECALLS, first_scored_recall
from highbeam.protocols.nuscenes.ranking import tp_row
from highbeam.protocols.nuscenes.report.devkit_files import devkit_files
from highbeam.protocols.nuscenes.report.diagnosis import diagnosis_document, diagnosis_section
from highbeam.protocols.nuscenes.report.slices import slices_section
from highbeam.protocols.nuscenes.result import ClassResult, Result, join_classes
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import Scores, Totals
from highbeam.schemas.display import Chart, Section, Series, Table
from highbeam.schemas.slices import SLICES
from highbeam.storage import documents

_ERROR_TITLES = (
    ("Translation error", "metres"),
    ("Scale error", "1 - IoU"),
    ("Orientation error", "radians"),
    ("Velocity error", "metres a second"),
    ("Attribute error", "1 - accuracy"),
)


def finish(
    results: Mapping[str, ClassResult], totals: Totals, settings: NuScenesSettings
) -> Scores:
    result = join_classes(results, totals, settings)
    seconds = sum(each.seconds for each in results.values())
    errors = {f"m{error.upper()}": f"m{error}_{settings.dist_th_tp}" for error in ERRORS}
    return Scores(
        metrics=result.metrics,
        headline={"NDS": "nds", "mAP": "map", **errors},
        tables=[_class_table(result, settings)],
        sections=[
            diagnosis_section(result.analyses, settings),
            slices_section(result.slices, settings),
            Section("Precision and recall", list(_precision_charts(result, settings))),
            Section("Errors of the matches", list(_error_charts(result, settings))),
        ],
        files={
            **devkit_files(result, totals.facts["meta"], seconds, settings),
            SLICES: result.slices,
            "diagnosis.json": documents.encode(diagnosis_document(result.analyses)),
        },
    )


def _class_table(result: Result, settings: NuScenesSettings) -> Table:
    return Table(
        "Per class",
        ["class", "AP", *map(str.upper, ERRORS), "labels", "predictions"],
        [
            [
                name,
                result.metrics[f"map_{name}"],
                *(result.metrics[f"{error}_{settings.dist_th_tp}_{name}"] for error in ERRORS),
                each.score.labels,
                each.score.predictions,
            ]
            for name, each in result.curves.items()
        ],
    )


def _precision_charts(result: Result, settings: NuScenesSettings) -> Iterator[Chart]:
    for row, threshold in enumerate(settings.dist_ths):
        series = [
            Series(name, RECALLS.tolist(), each.by_threshold[row].precision.tolist())
            for name, each in result.curves.items()
            if each.score.labels
        ]
        yield Chart(f"Within {threshold:g} m", "line", "recall", "precision", series)


def _error_charts(result: Result, settings: NuScenesSettings) -> Iterator[Chart]:
    """Each curve spans what is scored: from `min_recall` to the recall that its class reaches."""
    row = tp_row(settings)
    for index, (error, (title, unit)) in enumerate(zip(ERRORS, _ERROR_TITLES, strict=True)):
        series = []
        for name, each in result.curves.items():
            reached = np.flatnonzero(each.by_threshold[row].score)
            reached = reached[reached >= first_scored_recall(settings)]
            if len(reached) and result.metrics[f"{error}_{settings.dist_th_tp}_{name}"] is not None:
                values = result.errors[name][row][index, reached]
                series.append(Series(name, RECALLS[reached].tolist(), values.tolist()))
        if series:
            yield Chart(title, "line", "recall", unit, series)

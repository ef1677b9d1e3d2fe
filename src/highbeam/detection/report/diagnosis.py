"""Why a run loses AP: the report's section, and `diagnosis.json`."""

from collections.abc import Mapping
from typing import Any

from highbeam.detection.diagnosis import DIAGNOSES
from highbeam.detection.error_analysis import ClassAnalysis
from highbeam.detection.operating_points import OperatingPoint
from highbeam.detection.report.operating_points import precision_points
from highbeam.schemas.display import Cell, Chart, Section, Series, Table

Analyses = Mapping[str, ClassAnalysis]

_KINDS = {kind: kind.replace("_", " ") for kind in DIAGNOSES.categories}
_KINDS["both"] = "badly placed and wrong class"
_POINT = ("score", "precision", "recall", "f1", "hits", "false_positives", "misses")


def diagnosis_document(analyses: Analyses) -> dict[str, Any]:
    def point(at: OperatingPoint | None) -> dict[str, Cell] | None:
        return at and {name: getattr(at, name) for name in _POINT}

    return {
        name: {
            "errors": {kind: cost.errors for kind, cost in each.costs.items()},
            "ap_gain": {kind: cost.ap_gain for kind, cost in each.costs.items()},
            "at_operating_score": point(each.chosen),
            "at_best_f1": point(each.best_f1),
            "confused_with": each.confused_with,
        }
        for name, each in analyses.items()
    }


def diagnosis_section(analyses: Analyses, least: float, on: str, near: str) -> Section:
    """`least` is the operating score. `on` and `near` are as in `Wording`."""
    labelled = {name: each for name, each in analyses.items() if each.chosen.recall is not None}
    gains = {
        name: [cost.ap_gain for cost in each.costs.values()] for name, each in labelled.items()
    }
    kinds, measured = list(_KINDS.values()), f"AP of the matches {on}, from 0 to 1"
    mean_gains = [sum(column) / len(gains) for column in zip(*gains.values(), strict=True)]
    charts = [
        Chart(
            "AP gained by fixing one kind of error",
            "bar",
            "",
            "AP gained",
            [Series("gain", kinds, mean_gains)],
            f"{measured}, as the mean over the classes that have labels.",
        ),
        Chart(
            "AP gained, by class",
            "heatmap",
            "",
            "",
            [Series(n, kinds, g) for n, g in gains.items()],
            f"{measured}.",
        ),
    ]
    counts: list[list[Cell]] = [
        [name, *(cost.errors for cost in each.costs.values())] for name, each in analyses.items()
    ]
    return Section(
        "Diagnosis",
        [
            *(charts if gains else ()),
            _points(f"At score {least:g}", {name: each.chosen for name, each in analyses.items()}),
            _points("At the best F1", {name: each.best_f1 for name, each in analyses.items()}),
            precision_points(labelled, on),
            _confusion(analyses, least),
            Table("Errors at any score", ["class", *kinds], counts, folded=True),
        ],
        f"A false positive is the first of these that fits: badly placed (a label of its class "
        f"only {near}), wrong class (another class's label {on}), duplicate, background (no label "
        f"{near}), or both badly placed and of the wrong class. A missed label is one that none of "
        "these explains.",
    )


def _points(title: str, points: Mapping[str, OperatingPoint | None]) -> Table:
    return Table(
        title,
        ["class", *(name.replace("_", " ").replace("f1", "F1") for name in _POINT)],
        [[name, *(getattr(at, each) for each in _POINT)] for name, at in points.items() if at],
    )


def _confusion(analyses: Analyses, least: float) -> Table:
    """Each class's row adds up to its labels, and its column to its predictions."""
    rows: list[list[Cell]] = []
    for name, each in analyses.items():
        cells = {**each.confused_with, name: each.chosen.hits}
        unseen = each.chosen.misses - sum(each.confused_with.values())
        rows.append([name, *(cells.get(other) or None for other in analyses), unseen])

    def false(*kinds: str) -> list[int]:
        return [sum(of.false_by_kind.get(kind, 0) for kind in kinds) for of in analyses.values()]

    confused = (sum(of.confused_with.get(name, 0) for of in analyses.values()) for name in analyses)
    second = [a - b for a, b in zip(false("duplicate", "wrong_class"), confused, strict=True)]
    rows += [
        ["a label, twice", *second, None],
        ["near a label", *false("badly_placed", "both"), None],
        ["no label", *false("background"), None],
    ]
    return Table(
        f"Confusion at score {least:g}",
        ["label", *analyses, "missed"],
        rows,
        note="Rows are labels, and columns are what was predicted on them. The last three rows are "
        "the other false positives: further boxes on a label, badly placed ones, and the rest.",
    )

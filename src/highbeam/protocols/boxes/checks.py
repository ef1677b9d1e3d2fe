"""The checks that `boxes` adds to those on any table of boxes."""

from highbeam.detection.box_tables import mistakes
from highbeam.detection.box_tables.classes import tallied
from highbeam.detection.mistakes import Aspect
from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding

FEW_LABELS = Check(
    "few_labels",
    "warning",
    "classes have too few labels to fill the 41 recall slots",
    "With r11 and r40, even a perfect result then scores below 1. Score more samples, or "
    "--set interpolation=all.",
)

_SCORED_BY_ERRORS: tuple[Aspect, ...] = ("footprint", "height", "direction")


def recognise_mistakes(batch: Batch, settings: BoxSettings) -> Batch:
    errors = settings.errors or any(each.columns & {"ase", "aoe"} for each in settings.metrics)
    scored = {*mistakes.SCORED_BY[settings.criterion], *_SCORED_BY_ERRORS * errors}
    return mistakes.recogniser(settings, scored)(batch)


def check_recall_slots(totals: Totals, settings: BoxSettings) -> list[Finding]:
    if settings.interpolation == "all":
        return []
    labels = tallied("labels", totals)
    scored = [name for name in settings.listed_classes or sorted(labels) if labels[name]]
    few = (f"{name} has {labels[name]}" for name in scored if labels[name] < SLOTS)
    return [FEW_LABELS.found(few, examined=len(scored))]

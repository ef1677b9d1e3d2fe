"""Recognises boxes that follow another convention, which leaves a valid file and a low figure."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from highbeam.detection.mistakes import contents, places, shapes
from highbeam.detection.mistakes.witnesses import Evidence, gather
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

Aspect = Literal["footprint", "height", "elevation", "direction"]

BY_VOLUME: tuple[Aspect, ...] = ("footprint", "height", "elevation")
"""What an IoU in three dimensions scores. It cannot tell a box's front from its back."""
WHOLE_BOX: tuple[Aspect, ...] = (*BY_VOLUME, "direction")


@dataclass(frozen=True)
class Recogniser:
    """A step that looks for every known mistake, and changes no box.

        def steps(self):
            return {"recognise mistakes": Recogniser(), ...}

    It reads these columns of the labels and the predictions:

        sample        the sample's name, or its row in `batch.samples`
        class
        x, y, z       the centre in metres, with z up; a box with a null x is left out
        dx, dy, dz    the length, width and height
        yaw           radians counter-clockwise from +x, to the length
        score         of the predictions

    It also reads the predictions' `qw`, `qx`, `qy` and `qz`, and the samples' `ego_x`, `ego_y` and
    `ego_yaw`, where they are. It belongs before a filter by range, which would drop the evidence.
    """

    columns: Mapping[str, pl.Expr] = field(default_factory=dict)
    """How to get those of the columns that the batch does not have under these names."""
    label_columns: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Likewise, where the labels differ from the predictions."""
    scored: Collection[Aspect] = BY_VOLUME
    """What the metrics judge beside the centre on the ground. Other mistakes are not reported."""
    classes: Collection[str] | None = None
    """The classes that are scored. None is all."""
    reach_m: float | None = None
    """How far from the vehicle anything is scored, if there is a limit."""
    remedies: Mapping[str, str] = field(default_factory=dict)
    """By a check's name, a remedy in the benchmark's own terms."""
    without: Collection[str] = ()
    """The names of the checks that do not apply."""

    def __call__(self, batch: Batch, _: object = None) -> Batch:
        evidence = gather(batch, self.columns, self.label_columns, self.classes)
        wanted = (each for each in self._findings(evidence) if each.check.name not in self.without)
        return batch.noting(*map(self._reworded, wanted))

    def _findings(self, evidence: Evidence) -> Iterator[Finding]:
        yield from contents.check_contents(evidence)
        yield from places.check_places(evidence, self.reach_m)
        pairs = shapes.Pairs(evidence.witnesses)
        if "footprint" in self.scored:
            yield from shapes.check_angles(evidence.witnesses, pairs)
            yield from shapes.check_footprints(pairs, directed="direction" in self.scored)
        if "height" in self.scored:
            yield shapes.check_size_order(pairs)
        if "elevation" in self.scored:
            yield shapes.check_origin(pairs)

    def _reworded(self, finding: Finding) -> Finding:
        remedy = self.remedies.get(finding.check.name)
        return replace(finding, check=replace(finding.check, remedy=remedy)) if remedy else finding

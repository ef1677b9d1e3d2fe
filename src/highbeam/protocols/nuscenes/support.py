"""The figures that a run cannot give, because its truth has no attributes or no velocities.

The devkit gives an error of 1 where no label has the value. On the devkit's own forms of truth that
is the official figure. A table or an array has more likely lost the column on its way, as a
framework's infos have lost the attributes, and the official figure is then unknown. If the
predictions have no such value either, the error is 1 whatever the truth has lost.
"""

from collections.abc import Iterator
from dataclasses import replace

from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.filters import LABELS_WITH_ATTRIBUTE, derive_attributes
from highbeam.protocols.nuscenes.reading.inputs import is_flat_truth
from highbeam.protocols.nuscenes.settings import ErrorName, NuScenesSettings
from highbeam.schemas.benchmark import Batch, Job, Plan, Totals
from highbeam.schemas.checks import Finding

_DEVKIT_TRUTH = "devkit_truth"
_TALLIES: dict[ErrorName, tuple[str, str]] = {
    "ave": ("labels with a velocity", "predictions with a velocity"),
    "aae": (LABELS_WITH_ATTRIBUTE, "predictions with an attribute"),
}
"""By error, the names of the counts of the boxes that have the value that it needs."""


def noting_form(job: Job[NuScenesSettings], plan: Plan) -> Plan:
    """Notes whether the truth is in one of the devkit's forms."""
    flat = is_flat_truth(job.required_truth, job.split)
    return replace(plan, facts={**plan.facts, _DEVKIT_TRUTH: not flat})


def derive_and_count(batch: Batch, settings: NuScenesSettings) -> Batch:
    """The last step, after which the predictions have all the values that they will have."""
    batch = derive_attributes(batch, settings)
    has_value = {
        _TALLIES["ave"][0]: batch.labels["vx"].is_not_nan(),
        _TALLIES["ave"][1]: batch.predictions["vx"].is_not_nan(),
        _TALLIES["aae"][1]: batch.predictions["attribute"] != "",
    }
    counts = {name: int(each.sum()) for name, each in has_value.items()}
    return replace(batch, tallies={**batch.tallies, **counts})


def _unknown_errors(totals: Totals, settings: NuScenesSettings) -> list[ErrorName]:
    if totals.facts.get(_DEVKIT_TRUTH):
        return []
    return [
        error
        for error, (labels, predictions) in _TALLIES.items()
        if not totals.tallies.get(labels)
        and totals.tallies.get(predictions)
        and _is_defined(error, settings)
    ]


def unsupported(totals: Totals, settings: NuScenesSettings) -> set[str]:
    """The metrics that are null: an unknown error, its mean and NDS."""
    unknown, main = _unknown_errors(totals, settings), settings.dist_th_tp
    by_class = unknown if totals.tallies.get(LABELS_WITH_ATTRIBUTE) else [*unknown, "aae"]
    return {
        *(f"{error}_{main}_{name}" for error in by_class for name in settings.classes),
        *(name for error in unknown for name in (f"m{error}_{main}", "nds")),
    }


def check_support(totals: Totals, settings: NuScenesSettings) -> Iterator[Finding]:
    if _is_defined("aae", settings):
        bare = [] if totals.tallies.get(LABELS_WITH_ATTRIBUTE) else ["the truth gives none"]
        yield checks.NO_LABEL_ATTRIBUTES.found(bare, examined=1)
    if "ave" in _unknown_errors(totals, settings):
        yield checks.NO_LABEL_VELOCITIES.found(["the truth gives none"], examined=1)


def _is_defined(error: ErrorName, settings: NuScenesSettings) -> bool:
    return any(error not in settings.undefined_errors.get(name, ()) for name in settings.classes)

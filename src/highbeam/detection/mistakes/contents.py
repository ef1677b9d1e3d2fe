"""What the two sides hold: repeats, classes and scores."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from highbeam.detection.box_tables.columns import BOX
from highbeam.detection.mistakes import checks
from highbeam.detection.mistakes.witnesses import Evidence, finding, listed
from highbeam.schemas.checks import Check, Counted, Finding

Meetings = Counter[tuple[str | None, str | None]]
"""The boxes by predicted and true class. `(None, name)` counts the labels of a class, and
`(name, None)` is above 0 if it is predicted. The true class of a box on no label is `_NOTHING`."""

_NOTHING = ""

_FEWEST_ASTRAY, _SHARE_ASTRAY, _MOST_ON_NOTHING = 20, 0.9, 3
_LOWEST_CUT_OFF, _FEWEST_SCORES, _FEWEST_LEVELS = 0.4, 100, 10


def check_contents(evidence: Evidence) -> Iterator[Finding]:
    labels, witnesses, predictions = evidence
    yield _repeats(checks.DUPLICATE_LABELS, labels, BOX)
    yield _repeats(checks.DUPLICATE_PREDICTIONS, witnesses, (*BOX, "score"))

    met = witnesses.group_by("class", pl.col("true_class").fill_null(_NOTHING)).len()
    meetings = Meetings({(found, true): count for found, true, count in met.rows()})
    meetings.update((name, None) for name in predictions["class"].unique())
    meetings.update({(None, name): n for name, n in labels["class"].value_counts().rows()})
    yield Counted(checks.CLASSES_SWAPPED, counts=meetings, conclude=_swapped_classes)
    yield Counted(checks.CLASS_WITHOUT_PREDICTIONS, counts=meetings, conclude=_unpredicted)

    # The small addition keeps a threshold of 0.6 from reading as 0.59.
    score = predictions["score"].cast(pl.Float64).to_numpy()
    percent = np.fmin(np.fmax(score, 0), 1.01) * 100 + 1e-4
    levels = Counter(dict(enumerate(np.bincount(percent.astype(np.int64)).tolist())))
    yield Counted(checks.SCORES_CUT_OFF, counts=+levels, conclude=_cut_off)


def _repeats(check: Check, boxes: pl.DataFrame, numbers: tuple[str, ...]) -> Finding:
    """Rows are compared by a 64-bit hash."""
    first = boxes.select("sample", "class", *numbers).hash_rows().is_first_distinct().to_numpy()
    return finding(check, boxes, ~first, first, "centre " + listed("x", "y", "z"))


def _swapped_classes(check: Check, meetings: Meetings) -> Finding:
    """A weak model confuses rare classes too. So the class that is lain on must have no prediction
    at all, as after a renaming, or its own must be astray as well, as after a change of order."""
    under: dict[str, Counter[str]] = {}
    for (found, true), count in meetings.items():
        if found is not None and true:
            under.setdefault(found, Counter())[true] = count

    def mostly(name: str, count: int) -> bool:
        by_chance = meetings[name, _NOTHING] / _MOST_ON_NOTHING
        return count >= max(_FEWEST_ASTRAY, _SHARE_ASTRAY * under[name].total(), by_chance)

    astray = {name for name, on in under.items() if mostly(name, on.total() - on[name])}
    lines = []
    for name in sorted(astray):
        on = under[name]
        lost = sorted(t for t in on if t != name and (t in astray or not meetings[t, None]))
        if mostly(name, count := sum(on[true] for true in lost)):
            others = " or ".join(map(repr, lost))
            lines.append(f"{name!r}: {count:,} of {on.total():,} boxes on a label are on {others}")
    return check.found(lines, examined=len(under))


def _unpredicted(check: Check, meetings: Meetings) -> Finding:
    labelled = sorted(true for found, true in meetings if found is None and true is not None)
    lines = (f"{n!r} has {meetings[None, n]:,} labels" for n in labelled if not meetings[n, None])
    return check.found(lines, examined=len(labelled))


def _cut_off(check: Check, percents: Counter[int]) -> Finding:
    """Scores that hardly vary, or that are no fractions, tell nothing of a threshold."""
    varied = percents.total() >= _FEWEST_SCORES and len(percents) >= _FEWEST_LEVELS
    cut = varied and max(percents) <= 100 and min(percents) / 100 >= _LOWEST_CUT_OFF
    lines = [f"none of {percents.total():,} is below {min(percents) / 100:g}"] if cut else []
    return check.found(lines, examined=1)

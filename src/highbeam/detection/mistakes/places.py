"""Centres in another frame. To miss the labels is no sign of it, since a weak model does that.

The predictions must land on the labels once a change of frame is undone, or be where no model would
put them. Points on the ground are complex numbers here, so that a turn is a product.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.detection.mistakes import checks
from highbeam.detection.mistakes.witnesses import Evidence, finding, listed, radius
from highbeam.detection.pairs import Indices, Mask, same_group_pairs
from highbeam.schemas.checks import Check, Counted, Finding

Points = NDArray[np.complex128]

_BEST_OF_A_SAMPLE = 2
_FAR_M, _FAR_IN_RADII, _FAR_FROM_ORIGIN_M = 250.0, 100.0, 100.0
_AROUND_ORIGIN = "they lie around the map's origin, as if in the vehicle's or a sensor's frame"
_FAR_AWAY = f"they lie over {_FAR_M:g} m from every label"


def check_places(evidence: Evidence, reach_m: float | None) -> Iterator[Finding]:
    witnesses = evidence.witnesses
    sample = witnesses["sample"].to_numpy()
    among_best = np.arange(len(sample)) - np.searchsorted(sample, sample) < _BEST_OF_A_SAMPLE
    counts = Counter[tuple[str, str]]()
    for sign, telling, shown in _signs(witnesses.filter(among_best), evidence.labels):
        counts[sign, "examined"], counts[sign, "shown"] = int(telling.sum()), int(shown.sum())
    yield Counted(checks.WRONG_FRAME, counts=counts, conclude=_likeliest_frame)
    if reach_m is not None:
        range_m = abs(_points(witnesses) - _points(witnesses, "ego_"))
        beyond, within = range_m > 2 * reach_m, range_m <= 2 * reach_m
        yield finding(checks.OUT_OF_RANGE, witnesses, beyond, within, "centre " + listed("x", "y"))


def _signs(best: pl.DataFrame, labels: pl.DataFrame) -> Iterator[tuple[str, Mask, Mask]]:
    """Each sign of another frame, the predictions that could show it, and those that do."""
    centre, ego = _points(best), _points(best, "ego_")
    astray = best["true_class"].is_null().to_numpy()
    in_a_map = abs(ego) > _FAR_FROM_ORIGIN_M
    yield _AROUND_ORIGIN, in_a_map, in_a_map & astray & (2 * abs(centre) < abs(centre - ego))

    # Only the predictions that lie on no label are compared with all the labels of their sample.
    sample, true_sample = best["sample"].to_numpy(), labels["sample"].to_numpy()
    near = labels.filter(np.isin(true_sample, sample[astray]))
    one, label = same_group_pairs(sample[astray], near["sample"].to_numpy())
    one, true, reach = np.flatnonzero(astray)[one], _points(near)[label], radius(near)[label]

    def any_of(pairs: Indices) -> Mask:
        return np.bincount(pairs, minlength=best.height) > 0

    unit = np.minimum(reach, radius(best)[one])  # Large only if both tables are in centimetres.
    close = abs(centre[one] - true) < np.maximum(_FAR_M, _FAR_IN_RADII * unit)
    yield _FAR_AWAY, ~astray | any_of(one), any_of(one) & ~any_of(one[close])

    alike = (best["class"].gather(one) == near["class"].gather(label)).to_numpy()
    one, true, reach = one[alike], true[alike], reach[alike]
    for change, mended in _mended(best, centre, ego).items():
        moves = abs(mended - centre) > 2 * radius(best)
        lands = any_of(one[abs(mended[one] - true) < reach])
        yield f"they land on labels if {change}", moves, moves & lands


def _mended(best: pl.DataFrame, centre: Points, ego: Points) -> dict[str, Points]:
    """The centres after each usual change of frame, which is made about the vehicle."""
    facing = np.exp(1j * best["ego_yaw"].to_numpy())
    seen = (centre - ego) * facing.conj()
    changed = {
        "they are moved from the vehicle's frame to the map's": centre,
        "left and right are exchanged": seen.conj(),
        "ahead and behind are exchanged": -seen.conj(),
        "x and y are exchanged": 1j * seen.conj(),
        "x and y are exchanged and negated": -1j * seen.conj(),
        "they are turned 90 degrees to the left about the vehicle": 1j * seen,
        "they are turned 90 degrees to the right about the vehicle": -1j * seen,
        "they are turned 180 degrees about the vehicle": -seen,
        "their axes are a camera's, with z ahead and y down": best["z"].to_numpy() - 1j * seen.real,
    }
    return {change: ego + each * facing for change, each in changed.items()}


def _likeliest_frame(check: Check, counts: Counter[tuple[str, str]]) -> Finding:
    """Each sign is judged alone, since one or another of so many fits any box by chance."""
    findings = [
        Finding(check, counts[sign, "examined"], counts[sign, "shown"], (sign,))
        for sign in sorted({sign for sign, _ in counts}, reverse=True)
    ]
    failed = [each for each in findings if each.failed > check.allowed(each.examined)]
    passed = Finding(check, max((each.examined for each in findings), default=0), 0)
    # That boxes are far away says the least, so any other sign goes before it.
    return max(failed, key=lambda f: (_FAR_AWAY not in f.examples, f.failed), default=passed)


def _points(boxes: pl.DataFrame, prefix: str = "") -> Points:
    return np.asarray(boxes[f"{prefix}x"].to_numpy() + 1j * boxes[f"{prefix}y"].to_numpy())

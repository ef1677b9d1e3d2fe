"""Sizes, heights and headings in another convention, told by predictions that lie on a label."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from math import log, pi, radians, tau

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION, angle_between
from highbeam.detection.mistakes import checks
from highbeam.detection.mistakes.witnesses import POSE, finding, listed
from highbeam.detection.pairs import Floats, Mask
from highbeam.schemas.checks import Check, Finding

_SIZES = ("dx", "dy", "dz")
_TRUE_SIZES = tuple(f"true_{name}" for name in _SIZES)
_ORDERS = tuple(permutations(range(3)))
_SAME_HEADING = radians(15)
_LONG_LABEL, _LONG_PREDICTION, _SAME_HEIGHT = log(1.5), log(1.2), log(1.5)
_CLOSE_FIT, _CLEARLY_BETTER = 0.45, 0.3


def _beside_label(what: str, *columns: str) -> pl.Expr:
    true = (f"true_{name}" for name in columns)
    return pl.format(f"{what} {{}}, where the label has {{}}", listed(*columns), listed(*true))


_SIZES_SHOWN = _beside_label("length, width and height", *_SIZES)
_YAW_SHOWN = _beside_label("yaw", "yaw")


class Pairs:
    """The witnesses on a label of their own class. Sizes are logarithms, of shape (3, N)."""

    def __init__(self, witnesses: pl.DataFrame) -> None:
        sized = pl.all_horizontal(pl.col(*_SIZES, *_TRUE_SIZES) > 0)
        self.rows = witnesses.filter(pl.col("class") == pl.col("true_class"), sized)
        self.sizes, self.true_sizes = (
            np.log([self[name] for name in names]) for names in (_SIZES, _TRUE_SIZES)
        )
        self.on_long = abs(self.true_sizes[0] - self.true_sizes[1]) > _LONG_LABEL

    def __getitem__(self, column: str) -> Floats:
        return self.rows[column].to_numpy()


def check_size_order(pairs: Pairs) -> Finding:
    """A misfit is the sum of the three sizes' relative errors."""
    errors = abs(pairs.sizes[:, None] - pairs.true_sizes)
    misfits = {(a, b, c): errors[a, 0] + errors[b, 1] + errors[c, 2] for a, b, c in _ORDERS}
    kept = np.min([each for order, each in misfits.items() if order[2] == 2], axis=0)
    moved = np.min([each for order, each in misfits.items() if order[2] != 2], axis=0)
    offends = (moved < _CLOSE_FIT) & (moved + np.maximum(moved, _CLEARLY_BETTER) < kept)
    sound = kept + _CLEARLY_BETTER < moved
    return finding(checks.SIZE_ORDER, pairs.rows, offends, sound, _SIZES_SHOWN)


def check_origin(pairs: Pairs) -> Finding:
    """A gap of about half the height offends, and one near 0 is sound. The two bands are equally
    wide, so that noise favours neither."""
    gap = abs(pairs["z"] - pairs["true_z"]) / pairs["true_dz"]
    alike = abs(pairs.sizes[2] - pairs.true_sizes[2]) < _SAME_HEIGHT
    offends, shown = alike & (abs(gap - 0.5) < 0.15), _beside_label("z and height", "z", "dz")
    return finding(checks.ORIGIN_DIFFERS, pairs.rows, offends, gap < 0.3, shown)


def check_angles(witnesses: pl.DataFrame, pairs: Pairs) -> Iterator[Finding]:
    """What the numbers tell by themselves: degrees, and a quaternion in another order."""
    largest = np.fmax(*(abs(witnesses[name].to_numpy()) for name in ("yaw", "true_yaw")))
    shown = pl.coalesce(_YAW_SHOWN, "yaw " + listed("yaw"))
    yield finding(checks.YAW_IN_DEGREES, witnesses, largest > 2 * tau, largest <= 2 * tau, shown)
    if all(name in witnesses for name in ROTATION):
        # Upright is (cos, 0, 0, sin). In the other order it reads (0, 0, sin, cos), and a half
        # turn is the same in both.
        w, x, y, z = (abs(witnesses[name].to_numpy()) for name in ROTATION)
        front = np.maximum(w, x)
        turned = np.maximum(front, y) > 0.2 * z
        offends, shown = turned & (front < y / 4), "rotation " + listed(*ROTATION)
        found = finding(checks.QUATERNION_ORDER, witnesses, offends, turned & ~offends, shown)
        mended = _along(2 * np.arctan2(pairs["qy"], pairs["qz"]), pairs["true_yaw"], tau)
        yield replace(found, explains=int((mended & pairs.on_long).sum()))


def check_footprints(pairs: Pairs, *, directed: bool) -> Iterator[Finding]:
    """Only long objects tell. Unless boxes are `directed`, a half turn changes nothing, and nor
    does a quarter turn with the length and the width exchanged."""
    found, true = pairs["yaw"], pairs["true_yaw"]
    stretch, true_stretch = (each[0] - each[1] for each in (pairs.sizes, pairs.true_sizes))
    swapped = (stretch * true_stretch < 0) & (abs(stretch) > _LONG_PREDICTION)
    off_axis = angle_between(found, true, pi)
    same_box = swapped & (off_axis > pi / 4) & (not directed)
    offends = pairs.on_long & swapped & ~same_box
    yield finding(checks.SIZE_SWAPPED, pairs.rows, offends, pairs.on_long & ~offends, _SIZES_SHOWN)

    # A model that estimates no heading writes 0.
    usable = pairs.on_long & (found != 0)
    aligned = (off_axis < _SAME_HEADING) | same_box

    def rival(check: Check, telling: Mask, fits: Mask, sound: Mask, mends: Mask) -> Finding:
        """One explanation of wrong headings. It is judged on the pairs that are `telling`, but what
        it `mends` is counted over all, so that the rivals can be compared."""
        result = finding(check, pairs.rows, telling & fits, telling & sound, _YAW_SHOWN)
        return replace(result, explains=int((usable & mends).sum()))

    across = off_axis > pi / 2 - _SAME_HEADING
    yield rival(checks.YAW_TURNED, usable, across & ~same_box, aligned, across)
    if directed:
        backwards = _along(found, true + pi, tau)
        yield rival(checks.YAW_REVERSED, usable, backwards, aligned & ~backwards, backwards)
    in_a_map = np.any([pairs[name] != 0 for name in POSE], axis=0)
    for (frame, turned), check in checks.YAW_MIRRORED.items():
        axis = pairs["ego_yaw"] if frame == "ego" else 0.0
        mirrored = 2 * axis - true - (pi / 2 if turned else 0)
        telling = usable & (in_a_map | (frame == "ego"))
        telling &= angle_between(mirrored, true, pi) > 2 * _SAME_HEADING
        fits = _along(found, mirrored, pi)
        mends = _along(found, mirrored, tau) if directed else fits
        yield rival(check, telling, fits & ~same_box, aligned, mends)


def _along(a: Floats, b: Floats, period: float) -> Mask:
    return angle_between(a, b, period) < _SAME_HEADING

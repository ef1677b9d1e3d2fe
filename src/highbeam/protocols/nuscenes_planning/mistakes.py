"""Recognises paths that follow another convention.

A mistake is named only if reading the paths that way brings them far closer to the truth, over the
whole run. No other reading does that for a model that is merely weak.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from highbeam.plugin import Check, Finding
from highbeam.protocols.nuscenes_planning import checks
from highbeam.protocols.nuscenes_planning.drives import Drives, Floats
from highbeam.protocols.nuscenes_planning.settings import TURN_M

_MISTAKES = (
    checks.MAP_FRAME,
    checks.SWAPPED_AXES,
    checks.OFFSETS,
    checks.OTHER_UNIT,
    checks.MIRRORED_X,
    checks.MIRRORED_Y,
)
_FAR_CLOSER = 0.5
"""The largest share of the error that the right reading may leave."""
_LEAST_SAMPLES = 10
_LARGEST_ERROR_M = 50.0
"""Errors are capped, so that a few wild paths neither hide a mistake nor feign one."""
_MOVING_M, _TOO_FAR_M = 3.0, 150.0
"""For the length of a path."""
_ALONG, _ACROSS = {"forward": 1, "backward": -1}, {"right": 1, "left": -1}


class _Reading(NamedTuple):
    paths: Floats
    mistakes: dict[Check, str]
    """Each with the words for this reading."""


def recognise(drives: Drives, paths: Floats, source: str) -> list[Finding]:
    """A finding for each known mistake, from the samples that have all their steps."""
    whole = drives.steps[:, -1] >= 0
    drives, paths = Drives(drives.frames, drives.keys[whole]), paths[whole]
    truth, best = drives.true_paths(), _Reading(paths, {})
    moving = np.linalg.norm(truth[:, -1], axis=1) > _MOVING_M
    if moving.sum() >= _LEAST_SAMPLES:
        other = min(_readings(drives, paths), key=lambda each: _error(each.paths - truth))
        if _error(other.paths - truth) < _FAR_CLOSER * _error(paths - truth):
            best = other
    if _is_mirrored(best.paths, truth):
        best = _Reading(best.paths * [-1, 1], best.mistakes | {checks.MIRRORED_X: "with x negated"})

    def example() -> str:
        given, meant = (np.linalg.norm(each - truth, axis=2).mean() for each in (paths, best.paths))
        reading = " and ".join(best.mistakes.values())
        return f"{source}: a step is {given:.2f} m off on average, but {meant:.2f} m {reading}"

    return [
        check.found([example()] if check in best.mistakes else [], examined=1)
        for check in _MISTAKES
    ]


def check_mounting(drives: Drives, source: str) -> Finding:
    """Whether the truth itself has y forward."""
    x, y = np.abs(drives.true_paths()[:, 1].T)
    moving = np.hypot(x, y) > 1
    sideways = drives.frames["sample"].gather(drives.keys[moving & (x > y)])
    offenders = (f"{source}: sample {sample}" for sample in sideways)
    return checks.SIDEWAYS_LIDAR.found(offenders, examined=int(moving.sum()))


def _readings(drives: Drives, paths: Floats) -> Iterator[_Reading]:
    keys, origins = drives.keys[:, None], drives.lidar.origin[drives.keys, None]

    def from_map(positions: Floats) -> Floats:
        heights = np.broadcast_to(origins[..., 2:], (*positions.shape[:2], 1))
        return drives.seen_from(keys, np.concatenate([positions, heights], axis=2))

    yield _Reading(from_map(paths), {checks.MAP_FRAME: "as a position on the map"})
    if np.linalg.norm(paths[:, -1] - paths[:, 0], axis=1).mean() > _TOO_FAR_M:
        for unit, per_metre in {"centimetres": 100, "millimetres": 1000}.items():
            yield _Reading(paths / per_metre, {checks.OTHER_UNIT: f"when read as {unit}"})
    summed = [_Reading(paths.cumsum(axis=1), {checks.OFFSETS: "when the offsets are summed"})]
    for given, so_far in [_Reading(paths, {}), *(summed if _do_not_advance(paths) else [])]:
        yield _Reading(given, so_far)
        yield _Reading(given * [1, -1], so_far | {checks.MIRRORED_Y: "with y negated"})
        for (x, ahead), (y, right) in product(_ALONG.items(), _ACROSS.items()):
            swapped = given[..., ::-1] * [right, ahead]
            yield _Reading(swapped, so_far | {checks.SWAPPED_AXES: f"with x {x} and y {y}"})
        if _headings_vary(drives):
            along_map = from_map(given + origins[..., :2])
            yield _Reading(along_map, so_far | {checks.MAP_FRAME: "along the map's axes"})


def _headings_vary(drives: Drives) -> bool:
    """If they do not, the map's axes cannot be told from any other fixed turn of the paths."""
    return bool(np.linalg.norm(drives.lidar.rotation[drives.keys, :2, 0].mean(axis=0)) < 0.9)


def _do_not_advance(paths: Floats) -> bool:
    """Summing helps a model that is too slow as well, but its last position is six steps out."""
    first, last = np.linalg.norm(paths[:, [0, -1]], axis=2).clip(max=_LARGEST_ERROR_M).sum(axis=0)
    return bool(last < 2 * first)


def _is_mirrored(paths: Floats, truth: Floats) -> bool:
    """Mirroring also helps a model that pulls to one side, but its x does not follow the turns."""
    x, true_x = paths[..., :1], truth[..., :1]
    if (np.abs(true_x[:, -1]) >= TURN_M).sum() < _LEAST_SAMPLES:
        return False
    closer = _error(-x - true_x) < _FAR_CLOSER * _error(x - true_x)
    x, true_x = x - x.mean(axis=0), true_x - true_x.mean(axis=0)
    return closer and _error(-x - true_x) < _FAR_CLOSER * _error(x - true_x)


def _error(differences: Floats) -> float:
    """The root mean square, in which the turns weigh more than the many straight paths."""
    distances = np.linalg.norm(differences, axis=2).clip(max=_LARGEST_ERROR_M)
    return float(np.sqrt(np.mean(distances**2)))

"""Synthetic frames like Waymo's: labels, and a detector's boxes for them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from highbeam.bridge.waymo import encode_frame
from highbeam.storage import files

FRAMES_PER_SEGMENT = 200

_SHARES = (0.55, 0.25, 0.17, 0.03)
_SIZES_M = np.array([(4.7, 2.1, 1.7), (0.9, 0.85, 1.75), (0.1, 0.6, 0.7), (1.8, 0.85, 1.8)])


class Frame(NamedTuple):
    """Each side has the keywords of `encode_frame`, with boxes that float32 holds exactly."""

    truth: dict[str, Any]
    predictions: dict[str, Any]


def make_frames(
    count: int, labels: int = 100, predictions: int = 300, *, reach_m: float = 75, seed: int = 0
) -> Iterator[Frame]:
    """Half of the predictions lie around a label, the closer the higher they score.

    A small `reach_m` makes crowds.
    """
    random = np.random.default_rng(seed)

    def scatter(number: int) -> tuple[Any, Any]:
        kinds = random.choice(4, number, p=_SHARES)
        sizes = _SIZES_M[kinds] * random.lognormal(0, 0.1, (number, 3))
        places, yaws = (
            random.uniform(-reach_m, reach_m, (number, 2)),
            random.uniform(-3.14, 3.14, number),
        )
        return np.column_stack([places, sizes[:, 2] / 2, sizes, yaws]), kinds + 1

    for _ in range(count):
        (true, kinds), (found, guessed) = scatter(labels), scatter(predictions)
        scores, seen = (
            random.beta(1, 6, predictions),
            random.integers(labels, size=predictions // 2),
        )
        scores[: len(seen)] = random.beta(2, 1.5, len(seen))
        blur = random.normal(0, 0.12, (len(seen), 7)) * (1.1 - scores[: len(seen), None])
        blur[:, :6] *= true[seen][:, [4, 4, 5, 3, 4, 5]]
        found[: len(seen)], guessed[: len(seen)] = true[seen] + blur, kinds[seen]
        points = random.geometric(0.03, labels) - 1
        hard = 2 * (random.random(labels) < 0.05)
        yield Frame(
            {
                "boxes": true.astype(np.float32),
                "types": kinds,
                "points": points,
                "difficulty": hard,
            },
            {
                "boxes": found.astype(np.float32),
                "types": guessed,
                "scores": scores.astype(np.float32),
                "overlap_with_nlz": random.random(predictions) < 0.02,
            },
        )


def write_frames(
    frames: Iterator[Frame], truth: str, predictions: str, per_segment: int = FRAMES_PER_SEGMENT
) -> None:
    """As two Objects files."""
    with files.create(truth) as labels, files.create(predictions) as results:
        for number, frame in enumerate(frames):
            segment = f"{10**19 + number // per_segment}_1000_000_1020_000"
            for stream, side in zip((labels, results), frame, strict=True):
                stream.write(
                    encode_frame(segment, 1_500_000_000_000_000 + 100_000 * number, **side)
                )

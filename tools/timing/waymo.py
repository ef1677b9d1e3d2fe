"""Times `waymo` on a synthetic val beside the official operator, which gets the first frames.

python -m tools.timing.waymo [--frames 40000] [--official-frames 2000]
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from highbeam.synthetic.waymo import Frame, make_frames, write_frames
from tools.timing.measure import markdown, measure
from tools.timing.workload import WORK

OPERATOR = [
    str(WORK / "waymo/bin/python"),
    "-I",
    str(Path(__file__).with_name("waymo_operator.py")),
]


def save_for_operator(frames: Iterable[Frame], path: Path) -> Path:
    """The operator has none of the tool's rules for labels, so they are applied here."""
    listed = list(frames)

    def joined(side: int, key: str) -> Any:
        return np.concatenate([frame[side][key] for frame in listed])

    ids = [
        np.repeat(np.arange(len(listed)), [len(f[side]["types"]) for f in listed])
        for side in (0, 1)
    ]
    points, labelled = joined(0, "points"), joined(0, "difficulty")
    levels, kept = np.where(labelled, labelled, np.where(points > 5, 1, 2)), points > 0
    np.savez(
        path,
        prediction_bbox=joined(1, "boxes"),
        prediction_type=joined(1, "types").astype(np.uint8),
        prediction_score=joined(1, "scores"),
        prediction_frame_id=ids[1],
        prediction_overlap_nlz=joined(1, "overlap_with_nlz"),
        ground_truth_bbox=joined(0, "boxes")[kept],
        ground_truth_type=joined(0, "types")[kept].astype(np.uint8),
        ground_truth_frame_id=ids[0][kept],
        ground_truth_difficulty=levels[kept].astype(np.uint8),
    )
    return path


def run_operator(paths: Sequence[Path]) -> list[dict[str, float]]:
    printed = subprocess.run([*OPERATOR, *paths], check=True, stdout=subprocess.PIPE).stdout
    return list(map(json.loads, printed.splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=40_000)
    parser.add_argument("--official-frames", type=int, default=2000)
    arguments, rows = parser.parse_args(), []
    few = arguments.official_frames
    (official,) = run_operator([save_for_operator(make_frames(few), WORK / "waymo-frames.npz")])
    per_frame = official.pop("seconds") / few
    rows.append(["The operator alone", few, f"{per_frame * few:.1f}", 1, ""])
    for count in (few, arguments.frames):
        folder = WORK / f"waymo-{count}"
        truth, predictions = folder / "gt.bin", folder / "predictions.bin"
        if not predictions.exists():
            write_frames(make_frames(count), str(truth), str(predictions))
        flags = ["--truth", truth, "--predictions", predictions, "--output", folder / "run"]
        seconds, peak, _ = measure(
            [sys.executable, "-m", "highbeam", "evaluate", "waymo", *flags, "--overwrite"]
        )
        rows.append(
            [
                "highbeam",
                count,
                f"{seconds:.1f}",
                f"{per_frame * count / seconds:.1f}",
                f"{peak / 1e9:.2f}",
            ]
        )
    ours = json.loads((WORK / f"waymo-{few}/run/metrics.json").read_text())
    print(markdown(["Evaluator", "Frames", "Seconds", "Speed per frame", "GB"], rows))
    print(f"\nThe largest difference is {max(abs(ours[k] - v) for k, v in official.items()):.1e}.")


if __name__ == "__main__":
    main()

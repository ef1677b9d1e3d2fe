"""Times `scannet` and `shapenetpart` on synthetic data, at their real size and at ten times that.

    python -m tools.timing.segmentation [--scale 0.05]

A few distinct samples are hard-linked under many names. Every file is still opened and parsed, but
from the page cache: the figures are those of the evaluator, not of a disk.
"""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

from highbeam.protocols.scannet.settings import CLASSES, IDS_PER_LABEL
from highbeam.protocols.shapenetpart.settings import PART_IDS
from tools.timing.scaling import time_scaling

SCENES, VERTICES, INSTANCES, MASKS = 312, 150_000, 30, 100
SHAPES, POINTS = 2874, 2700


def write_scenes(folder: Path, count: int) -> tuple[Path, Path]:
    rng = np.random.default_rng(0)
    originals = [_scene(folder / "originals" / str(number), rng) for number in range(4)]
    (folder / "predictions" / "masks").mkdir(parents=True)
    (folder / "truth").mkdir()
    for number, (truth, masks) in zip(range(count), cycle(originals)):
        name, rows = f"scene{number:04}_00", []
        (folder / "truth" / f"{name}.txt").hardlink_to(truth)
        for row, (mask, label_id) in enumerate(masks):
            path = f"masks/{name}_{row:03}.txt"
            (folder / "predictions" / path).hardlink_to(mask)
            rows.append(f"{path} {label_id} {rng.random():.6f}\n")
        (folder / "predictions" / f"{name}.txt").write_text("".join(rows))
    return folder / "truth", folder / "predictions"


def _scene(folder: Path, rng: np.random.Generator) -> tuple[Path, list[tuple[Path, int]]]:
    """Half the vertices are void. A mask is an instance with some runs of vertices flipped."""
    folder.mkdir(parents=True)
    label_ids = rng.choice(list(CLASSES.values()), INSTANCES)
    ids = np.append(label_ids * IDS_PER_LABEL + np.arange(INSTANCES), np.zeros(INSTANCES, int))
    runs = rng.integers(len(ids), size=VERTICES // 50)
    np.savetxt(folder / "truth.txt", ids[runs].repeat(50), fmt="%d")
    masks = []
    for row, instance in enumerate(rng.integers(INSTANCES, size=MASKS)):
        members = ((runs == instance) ^ (rng.random(len(runs)) < 0.02 * rng.random())).repeat(50)
        (path := folder / f"{row}.txt").write_bytes(np.where(members, b"1\n", b"0\n").tobytes())
        masks.append((path, label_ids[instance]))
    return folder / "truth.txt", masks


def write_shapes(folder: Path, count: int) -> tuple[Path, Path]:
    originals = list(_shapes(folder / "originals", np.random.default_rng(0)))
    for number, (category, sides) in zip(range(count), cycle(originals)):
        for side, original in sides.items():
            (path := folder / side / category / f"{number:06}.txt").parent.mkdir(
                parents=True, exist_ok=True
            )
            path.hardlink_to(original)
    return folder / "truth", folder / "predictions"


def _shapes(folder: Path, rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Path]]]:
    """A shape of each category, in the seven columns of the release."""
    folder.mkdir(parents=True)
    for category, parts in PART_IDS.items():
        sides = {side: folder / f"{category}_{side}.txt" for side in ("truth", "predictions")}
        true, guessed = rng.choice(parts, (2, POINTS))
        np.savetxt(sides["truth"], np.c_[rng.uniform(-1, 1, (POINTS, 6)), true], fmt="%.6f")
        np.savetxt(sides["predictions"], np.where(rng.random(POINTS) < 0.8, true, guessed), "%d")
        yield category, sides


if __name__ == "__main__":
    time_scaling("scannet", write_scenes, SCENES, "scene")
    print()
    time_scaling("shapenetpart", write_shapes, SHAPES, "shape")

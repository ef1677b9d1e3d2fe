"""Times `keypoints` on 50 synthetic scenes, and on ten times as many.

    python -m tools.timing.keypoints [--scale 0.05]

A scene shows half of each of four models, and an adaptive detector and a sweep of five radii ran
on it. A few distinct scenes are hard-linked under many names. Every file is still opened and
parsed, but from the page cache: the figures are those of the evaluator, not of a disk.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from tools.timing.scaling import time_scaling

SCENES, DISTINCT, MODELS = 50, 3, 4
SIDE = 240
"""A model is a surface of SIDE x SIDE vertices, so a scene has 115,200."""

KEYPOINTS_PER_VERTEX = 0.01
DETECTORS = ["Adaptive", *(f"Fixed_R-{radius}" for radius in (2, 6, 10, 14, 18))]

Points = NDArray[np.float64]


def write_data_set(folder: Path, count: int) -> tuple[Path, Path]:
    truth, feats, rng = folder / "truth", folder / "predictions", np.random.default_rng(0)
    truth.mkdir()
    feats.mkdir()

    def write_cloud(name: str, vertices: Points, faces: NDArray[np.int64]) -> None:
        _write_ply(truth / f"{name}_0.ply", vertices, faces)
        for detector in DETECTORS:
            size = round(KEYPOINTS_PER_VERTEX * len(vertices))
            rows = np.c_[rng.choice(vertices, size), rng.uniform(1, 4, (size, 3))]
            path = feats / f"{detector}_{name}_0.feat"
            np.savetxt(path, rows, "%.6f", header=str(size), comments="")

    x, y = np.divmod(np.arange(SIDE**2), SIDE)
    models = [np.c_[x, y, 9 * np.sin(x / (15 + n)) * np.cos(y / 20)] for n in range(MODELS)]
    for index, vertices in enumerate(models):
        write_cloud(f"model{index}", vertices, _triangles(SIDE))
    for number in range(count):
        original = f"scene{number % DISTINCT}"
        if number < DISTINCT:
            views = [
                _place(vertices[: SIDE**2 // 2], truth / f"{original}-{index}.xf", rng)
                for index, vertices in enumerate(models)
            ]
            write_cloud(original, np.concatenate(views), _triangles(MODELS * SIDE // 2))
        else:
            (truth / f"scene{number}_0.ply").hardlink_to(truth / f"{original}_0.ply")
            for detector in DETECTORS:
                link = feats / f"{detector}_scene{number}_0.feat"
                link.hardlink_to(feats / f"{detector}_{original}_0.feat")
        entries = "".join(
            f'MODEL_{n} = "/model{n}.ply"\nMODEL_{n}_GROUNDTRUTH = "/{original}-{n}.xf"\n'
            for n in range(MODELS)
        )
        (truth / f"scene{number}.ini").write_text(
            f'[MODELS]\nNUMBER = {MODELS}\n{entries}[SCENE]\nPATH = "/scene{number}.ply"\n'
        )
    return truth, feats


def _place(vertices: Points, pose_path: Path, rng: np.random.Generator) -> Points:
    turn, shift = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.uniform(0, 2 * SIDE, 3)
    np.savetxt(pose_path, np.r_[np.c_[turn, shift], [[0, 0, 0, 1]]])
    return np.asarray(vertices @ turn.T + shift)


def _triangles(rows: int) -> NDArray[np.int64]:
    corners = np.arange(rows * SIDE).reshape(rows, SIDE)[:-1, :-1].reshape(-1, 1, 1)
    return np.add(corners, [[0, 1, SIDE], [1, SIDE + 1, SIDE]], dtype=np.int64).reshape(-1, 3)


def _write_ply(path: Path, vertices: Points, faces: NDArray[np.int64]) -> None:
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    rows = np.empty(len(faces), [("corners", "u1"), ("indices", "<i4", 3)])
    rows["corners"], rows["indices"] = 3, faces
    path.write_bytes(header.encode() + vertices.astype("<f4").tobytes() + rows.tobytes())


if __name__ == "__main__":
    time_scaling("keypoints", write_data_set, SCENES, "scene")

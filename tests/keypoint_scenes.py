"""Small synthetic keypoint data sets, and the protocol by brute force."""

import numpy as np
from plyfile import PlyData, PlyElement


def write_ply(path, vertices, faces=(), **options):
    points = np.array(list(map(tuple, vertices)), [(axis, "f8") for axis in "xyz"])
    elements = [PlyElement.describe(points, "vertex")]
    if len(faces):
        rows = np.empty(len(faces), [("vertex_indices", "O")])
        rows["vertex_indices"] = [np.array(face) for face in faces]
        elements.append(PlyElement.describe(rows, "face"))
    path.parent.mkdir(parents=True, exist_ok=True)
    PlyData(elements, **options).write(path)
    return path


def write_feat(path, points, scales=1.0):
    points = np.reshape(points, (-1, 3))
    rows = np.column_stack([points, np.broadcast_to(scales, len(points)), points[:, :2] * 0])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%.17g", header=str(len(rows)), comments="")


def write_ini(path, scene, *models):
    """`models` are pairs of a PLY and a pose."""
    lines = ["[MODELS]", f"NUMBER = {len(models)}"]
    for index, (model, pose) in enumerate(models):
        lines += [f'MODEL_{index} = "/{model}"', f'MODEL_{index}_GROUNDTRUTH = "/{pose}"']
    path.write_bytes("\r\n".join([*lines, "[SCENE]", f'PATH = "/{scene}"', ""]).encode())


def grid(side):
    """A flat mesh of unit squares, whose resolution is 1."""
    vertices = np.array([(x, y, 0.0) for x in range(side) for y in range(side)])
    corners = [x * side + y for x in range(side - 1) for y in range(side - 1)]
    return vertices, [(at, at + 1, at + side + 1, at + side) for at in corners]


def random_pose(random):
    turn, _ = np.linalg.qr(random.normal(size=(3, 3)))
    pose = np.eye(4)
    pose[:3] = np.column_stack([turn * np.linalg.det(turn), random.normal(size=3)])
    return pose


def moved(points, pose):
    return points @ pose[:3, :3].T + pose[:3, 3]


def write_data_set(folder, scenes=1, noise=("0",), detectors=("ISS",)):
    """Each scene shows half of a grid, and repeats about half of the keypoints there."""
    truth, feats, random = folder / "3D mödels [1]", folder / "feats", np.random.default_rng(0)
    vertices, faces = grid(12)
    write_ply(truth / "models" / "flat_plate_0.ply", vertices, faces)
    found = {name: random.permutation(vertices)[:30] for name in detectors}
    for name, points in found.items():
        write_feat(feats / f"{name}_flat_plate_0.feat", points, random.uniform(1, 2, 30))
    for scene in (f"scene{number}" for number in range(scenes)):
        pose = random_pose(random)
        np.savetxt(truth / f"{scene}.xf", pose)
        write_ini(truth / f"{scene}.ini", f"{scene}.ply", ("models/flat_plate.ply", f"{scene}.xf"))
        for level in noise:
            write_ply(truth / f"{scene}_{level}.ply", moved(vertices[:72], pose))
            for name, points in found.items():
                seen = moved(points[:12] + random.normal(0, 0.5, (12, 3)), pose)
                write_feat(feats / f"{name}_{scene}_{level}.feat", seen, random.uniform(1, 2, 12))
    return {"truth": truth, "predictions": feats}


def brute_force(model, model_scales, pose, scene, found, found_scales, resolution):
    visible, overlaps = 0, []
    for point, scale in zip(moved(model, pose), model_scales, strict=True):
        if np.linalg.norm(scene - point, axis=1).min() <= 2 * resolution:
            visible += 1
            distances = np.linalg.norm(found - point, axis=1)
            if distances.min() < 2 * resolution:
                smaller, larger = sorted([scale, found_scales[distances.argmin()]])
                overlaps.append((smaller / larger) ** 3)
    return {
        "absolute_repeatability": len(overlaps),
        "relative_repeatability": len(overlaps) / visible if visible else None,
        "scale_repeatability": np.mean(overlaps) if overlaps else None,
    }

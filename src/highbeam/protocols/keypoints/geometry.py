"""Meshes, poses and neighbours. Points are (n, 3), and all lengths are in the clouds' own unit."""

from collections.abc import Sequence

import numpy as np
import scipy  # Loads scipy.spatial on first use, which the launcher never comes to.
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def mean_edge_length(vertices: Floats, faces: Sequence[NDArray[np.int64]]) -> float | None:
    """The mesh resolution. An edge that faces share counts once. None without any edge."""
    if not faces:
        return None
    starts = np.concatenate([polygons.ravel() for polygons in faces])
    ends = np.concatenate([np.roll(polygons, -1, axis=1).ravel() for polygons in faces])
    edges = np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)
    edges = np.sort(edges[starts != ends])
    low, high = np.divmod(edges[np.diff(edges, prepend=-1) > 0], len(vertices))
    lengths = np.linalg.norm(vertices[low] - vertices[high], axis=1)
    return float(lengths.mean()) if lengths.any() else None


def is_rigid(pose: Floats) -> bool:
    """Whether a (4, 4) pose only turns and shifts, to the precision of four printed digits."""
    turn = pose[:3, :3]
    return bool(np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) and np.linalg.det(turn) > 0)


def move(points: Floats, poses: Floats) -> Floats:
    """Each point under its own pose, of (n, 4, 4)."""
    moved: Floats = np.einsum("nij,nj->ni", poses[:, :3, :3], points) + poses[:, :3, 3]
    return moved


class Surface:
    """A scene's vertices, indexed once for every model and detector."""

    def __init__(self, vertices: Floats) -> None:
        # Sliding midpoints build twice as fast as medians, and the queries are few.
        self._tree = scipy.spatial.KDTree(
            vertices, leafsize=64, balanced_tree=False, compact_nodes=False
        )

    def touches(self, points: Floats, radii: Floats) -> NDArray[np.bool_]:
        """Whether a vertex lies within each point's radius, the boundary included."""
        # The bound only prunes the search. It is exclusive, hence the margin.
        distances, _ = self._tree.query(points, distance_upper_bound=1.01 * radii.max(initial=0))
        return np.asarray(distances <= radii)


def nearest(points: Floats, candidates: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """The distance to each point's nearest candidate, and its row: inf and -1 without any.

    Of equally near candidates the first wins. That matters, since an adaptive detector may report
    one vertex at several scales.
    """
    if not len(candidates) or not len(points):
        return np.full(len(points), np.inf), np.full(len(points), -1)
    order = np.lexsort(candidates.T)
    firsts = np.sort(order[np.diff(candidates[order], axis=0, prepend=np.inf).any(axis=1)])
    tree = scipy.spatial.KDTree(candidates[firsts], balanced_tree=False)
    (distances, runners_up), (rows, _) = (each.T for each in tree.query(points, k=2))
    for tied in np.flatnonzero(distances == runners_up):
        rows[tied] = min(tree.query_ball_point(points[tied], distances[tied] * (1 + 1e-12)))
    return distances, firsts[rows]


def sphere_overlap(first: Floats, second: Floats) -> Floats:
    """The intersection over union of concentric spheres. NaN unless both radii are positive."""
    smaller, larger = np.minimum(first, second), np.maximum(first, second)
    sound = (smaller > 0) & np.isfinite(larger)
    ratio: Floats = np.divide(smaller, larger, out=np.full(len(first), np.nan), where=sound)
    return ratio**3

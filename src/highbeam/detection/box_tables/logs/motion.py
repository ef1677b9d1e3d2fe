"""Bringing predictions to the sample, the frame and the time of their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.detection.pairs import Floats


class Motion(NamedTuple):
    """For each of N samples of the truth, what its predictions need.

    `frames` has the `sample`, the predicted `frame` that serves it, and `offset_s`, by which that
    is later. `transforms` (N, 4, 4) lead from the predictions' frame to the truth's, if need be.
    """

    frames: pl.DataFrame
    transforms: Floats | None
    compensate: bool

    def of(self, samples: Sequence[str]) -> "Motion":
        own = self.frames["sample"].is_in(list(samples)).arg_true().to_numpy()
        transforms = None if self.transforms is None else self.transforms[own]
        return Motion(self.frames[own], transforms, self.compensate)

    def follow(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        """The predictions as the truth would have them, and which of them have no known pose."""
        frames = self.frames.with_row_index("(frame)").rename({"offset_s": "(offset)"})
        rows = rows.rename({"sample": "frame"}).join(frames, "frame", maintain_order="left_right")
        lost = pl.repeat(False, rows.height, eager=True)
        if self.transforms is not None:
            own = rows["(frame)"].to_numpy()
            unknown = np.isnan(self.transforms.sum(axis=(1, 2)))
            known = np.where(unknown[:, None, None], np.eye(4), self.transforms)
            rows, lost = _transformed(rows, known[:, :3], own), pl.Series(unknown[own])
        if self.compensate:
            moved = (pl.col(f"v{k}").fill_nan(0).fill_null(0) * pl.col("(offset)") for k in "xy")
            rows = rows.with_columns(pl.col(k) - by for k, by in zip("xy", moved, strict=True))
        return rows.drop("frame", "(frame)", "(offset)"), lost


def _transformed(rows: pl.DataFrame, transforms: Floats, own: np.ndarray) -> pl.DataFrame:
    """Each row by the transform (3, 4) with its number in `own`. Boxes stay upright."""

    def turned(axis: int, vector: Sequence[pl.Expr]) -> pl.Expr:
        terms = (each * pl.Series(transforms[own, axis, n]) for n, each in enumerate(vector))
        return sum(terms, pl.lit(0.0))

    heading = pl.col("yaw")
    ahead = [heading.cos(), heading.sin()]
    if "qw" in rows:
        # A box that stands upright in the map is tilted as seen from a vehicle on a slope.
        w, x, y, z = map(pl.col, ROTATION)
        tilted = [w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)]
        ahead = [a.fill_null(b) for a, b in zip(tilted, [*ahead, pl.lit(0.0)], strict=True)]
    # The turn is added to the yaw as it was written, so that a yaw in degrees still shows.
    turn = (pl.arctan2(turned(1, ahead), turned(0, ahead)) - heading + np.pi) % (2 * np.pi) - np.pi
    centre = [*map(pl.col, "xyz"), pl.lit(1.0)]
    moved = {name: turned(axis, centre) for axis, name in enumerate("xyz")}
    if "vx" in rows:
        moved |= {f"v{k}": turned(n, [pl.col("vx"), pl.col("vy")]) for n, k in enumerate("xy")}
    return rows.with_columns(**moved, yaw=heading + turn).drop(ROTATION, strict=False)

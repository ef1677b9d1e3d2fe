"""What a Lyft run shows: the scores by class, F along the video, and the worst frames' errors."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from PIL import Image

from highbeam.protocols.lyft.masks import Bitmap
from highbeam.protocols.lyft.scores import COUNTS
from highbeam.protocols.lyft.settings import BETAS, CLASSES
from highbeam.schemas.display import Chart, Picture, Section, Series, Table

WORST_FRAMES = 6

_MAX_POINTS = 2000
_MAX_SIDE = 1000
_NEITHER, _MISSED, _FALSE, _HIT = (24, 27, 33), (86, 180, 233), (230, 159, 0), (120, 126, 136)
_DIVIDER = (255, 255, 255)


def headline(metrics: Mapping[str, float | None]) -> dict[str, str]:
    labels = {"Score": "score", "Average F": "average_f", "Car F": "car_f", "Road F": "road_f"}
    return {label: name for label, name in labels.items() if metrics[name] is not None}


def class_table(by_class: Mapping[str, pl.DataFrame], metrics: Mapping[str, float | None]) -> Table:
    rows = [
        [
            name,
            f"{beta:g}",
            *(metrics[f"{name}_{measure}"] for measure in ("precision", "recall", "f")),
            *by_class[name][COUNTS].sum().row(0),
        ]
        for name, beta in BETAS.items()
    ]
    penalty = metrics["fps_penalty"]
    return Table(
        "Pixels by class",
        ["class", "beta", "precision", "recall", "F", "found", "false positives", "missed"],
        rows,
        note="The score needs the frame rate: --set fps=NUMBER."
        if penalty is None
        else f"The frame rate costs {penalty:.3f} points.",
    )


def along_the_video(by_class: Mapping[str, pl.DataFrame]) -> Section:
    """A long video is drawn by the lowest F of each stretch, so that no dip is lost."""
    stretch = -(-by_class[CLASSES[0]].height // _MAX_POINTS)
    series = []
    for name in CLASSES:
        lowest = (
            by_class[name]
            .group_by(pl.int_range(pl.len()) // stretch, maintain_order=True)
            .agg(pl.col("f").min(), frame=pl.col("row").first() + 1)
        )
        series.append(Series(name, lowest["frame"].to_list(), lowest["f"].to_list()))
    note = "The score pools the pixels of all frames, so it is not the mean of these."
    if stretch > 1:
        note += f" Each point is the lowest of {stretch} frames."
    return Section("Along the video", [Chart("F by frame", "line", "Frame", "F", series, note)])


def overlay_errors(
    sample: str, name: str, cost: float, truth: Sequence[Bitmap], predicted: Sequence[Bitmap]
) -> Picture:
    """The classes side by side. `name` is the frame's in the truth."""
    step = -(-max(truth[0].shape) // _MAX_SIDE)
    panels, notes = [], []
    for class_name, true, found in zip(CLASSES, truth, predicted, strict=True):
        outcome = true + 2 * found.view(np.uint8)
        _, missed, false, _ = np.bincount(outcome.ravel(), minlength=4)
        notes.append(f"{class_name}: {missed:,} pixels missed, {false:,} false")
        panels.append(np.pad(outcome[::step, ::step], [(0, 0), (0, 4)], constant_values=4))
    image = Image.fromarray(np.hstack(panels)[:, :-4])
    image.putpalette([*_NEITHER, *_MISSED, *_FALSE, *_HIT, *_DIVIDER])
    image.save(png := io.BytesIO(), "PNG")
    title = f"Frame {sample}" if name == sample else f"Frame {sample} ({name})"
    return Picture(f"{title} costs {cost:.3f} points", png.getvalue(), f"{'; '.join(notes)}.")


def worst_section(pictures: Sequence[Picture]) -> Section:
    return Section(
        "Worst frames",
        pictures,
        "Car on the left, road on the right. Blue is missed, orange is false, and gray is right. "
        "A frame's cost is what the score would gain if its masks were perfect.",
    )

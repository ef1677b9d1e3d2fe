"""Times `lyft` on a synthetic answer key and submission of 1,000 frames, and of ten times that.

    python -m tools.timing.lyft [--scale 0.05]

A few distinct frames of 800 x 600 pixels repeat. Each repeat is still decoded and counted.
"""

import base64
import io
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tools.timing.scaling import time_scaling

FRAMES, DISTINCT, SIZE = 1000, 25, (800, 600)


def write_video(folder: Path, count: int) -> tuple[Path, Path]:
    paths = folder / "truth.json", folder / "predictions.json"
    for path, error_px in zip(paths, (1, 4), strict=True):
        frames = [_frame(seed, error_px) for seed in range(DISTINCT)]
        path.write_text(json.dumps({row + 1: frames[row % DISTINCT] for row in range(count)}))
    return paths


def _frame(seed: int, error_px: float) -> list[str]:
    """Cars on a road that narrows to the horizon. Outlines are ragged by about `error_px`."""
    rng = np.random.default_rng(seed)
    car, road = Image.new("L", SIZE), Image.new("L", SIZE)

    def draw(mask: Image.Image, corners: object) -> None:
        starts = np.array(corners)
        outline = np.linspace(starts, np.roll(starts, -1, axis=0), 40, axis=1).reshape(-1, 2)
        outline += rng.normal(0, error_px, outline.shape)
        ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=1)

    horizon = rng.uniform(300, 500)
    draw(road, [(0, 500), (horizon - 20, 290), (horizon + 20, 290), (800, 500)])
    for x, y, side in rng.uniform((100, 280, 15), (650, 380, 90), (3, 3)):
        draw(car, [(x, y), (x + side, y), (x + side, y + side), (x, y + side)])
    road.paste(0, mask=car.point(lambda member: 255 * member))
    return [_encode(car), _encode(road)]


def _encode(mask: Image.Image) -> str:
    mask.save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()


if __name__ == "__main__":
    time_scaling("lyft", write_video, FRAMES, "frame")

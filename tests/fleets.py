"""A synthetic fleet for the gates: cars in every scene, and bicycles in a few."""

import polars as pl

import highbeam

IS_BICYCLE = pl.col("class") == "bicycle"


def fleet(scenes, rare_scenes, cars=6):
    """Two samples a scene. Only the last `rare_scenes` scenes have bicycles, which are far off."""
    rows = [
        (f"{scene:03d}-{frame}", f"drive-{scene:03d}", name, 5.0 * place, y)
        for scene in range(scenes)
        for frame in range(2)
        for name, y, count in [("car", 0.0, cars), ("bicycle", 35.0, 3)]
        if name == "car" or scene >= scenes - rare_scenes
        for place in range(count)
    ]
    boxes = pl.DataFrame(rows, ["sample", "scene", "class", "x", "y"], orient="row")
    return boxes.with_columns(z=0.0, dx=4.0, dy=2.0, dz=1.5, yaw=0.0)


def evaluate(truth, boxes, folder, benchmark="boxes", **settings):
    """Boxes without a score all get the same one."""
    boxes = boxes.drop("scene", strict=False)
    predictions = boxes if "score" in boxes else boxes.with_columns(score=0.9)
    return highbeam.evaluate(
        benchmark, truth=truth, predictions=predictions, output=folder, settings=settings
    )

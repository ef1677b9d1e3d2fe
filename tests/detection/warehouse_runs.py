"""A small synthetic warehouse, and its matches by a plain loop."""

from math import dist

import polars as pl

from examples import warehouse

TRUTH = warehouse.labels().head(900)
FOUND = warehouse.predictions(TRUTH, retrained=True).with_columns(pl.col("score").round(1))
CLASSES = sorted(set(TRUTH["class"]))


def figures_in(run, name):
    rows = run.scores.files["slices.parquet"].filter(slice=name)
    return dict(rows.select("metric", "value").rows())


def by_loop(name, truth=TRUTH, found=FOUND):
    """The labels of a class, and each prediction with the label that it takes or None."""
    labels, taken, pairs = truth.filter(pl.col("class") == name).to_dicts(), [], []
    for each in sorted(found.filter(pl.col("class") == name).to_dicts(), key=lambda e: -e["score"]):
        own = (label for label in labels if label["sample"] == each["sample"])
        near = min(own, key=lambda label: apart(each, label), default=None)
        hit = near and apart(each, near) < 0.25 and near not in taken
        taken += [near] * bool(hit)
        pairs.append((each, near if hit else None))
    return labels, pairs


def apart(a, b):
    return dist((a["x"], a["y"]), (b["x"], b["y"]))

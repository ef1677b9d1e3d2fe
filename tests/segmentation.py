"""Small synthetic scenes and shapes, as arrays and as files."""

import numpy as np

from highbeam.protocols.scannet.settings import CLASSES
from highbeam.protocols.shapenetpart.settings import PART_IDS


def scene(instances, masks, points=2000):
    """Instances are (label, start, stop), masks (label, start, stop, score). The rest is void."""
    truth = {"instances": np.full(points, -1), "labels": np.full(points, -1)}
    for number, (label, start, stop) in enumerate(instances):
        truth["instances"][start:stop], truth["labels"][start:stop] = number, label
    index = np.arange(points)
    predictions = {
        "masks": np.array([(start <= index) & (index < stop) for _, start, stop, _ in masks]),
        "labels": [mask[0] for mask in masks],
        "scores": [mask[3] for mask in masks],
    }
    return predictions, truth


def random_scene(rng, classes=3, tied=False):
    """Has small instances, void, duplicates, masks that span instances, and IoUs on thresholds."""
    edges = np.append(0, np.cumsum(rng.choice([40, 100, 100, 120, 200, 300], 12)))
    labels = rng.integers(-1, classes, 12)
    masks = []
    for first in rng.integers(0, 12, 25):
        start = edges[first] + 20 * rng.integers(-2, 3)
        stop = edges[min(first + rng.choice([1, 1, 1, 2, 3]), 12)] + 20 * rng.integers(-2, 3)
        label = labels[first] if labels[first] >= 0 else rng.integers(classes)
        masks.append((int(label), start, stop, round(rng.random(), 1 if tied else 15)))
    return scene(list(zip(labels, edges, edges[1:], strict=False)), masks, edges[-1])


def vertex_ids(truth):
    label_ids = np.array(list(CLASSES.values()))[truth["labels"]]
    return np.where(truth["labels"] < 0, 0, label_ids * 1000 + truth["instances"] + 1)


def write_lines(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{value}\n" for value in values))


def write_scenes(folder, scenes):
    """Returns the two folders, as the arguments of `evaluate`."""
    for number, (predictions, truth) in enumerate(scenes):
        name, rows = f"{number:06}", []
        write_lines(folder / "gt" / f"{name}.txt", vertex_ids(truth))
        for row, mask in enumerate(predictions["masks"]):
            write_lines(folder / "pred" / "masks" / f"{name}_{row}.txt", mask.astype(int))
            label_id = list(CLASSES.values())[predictions["labels"][row]]
            rows.append(f"masks/{name}_{row}.txt {label_id} {predictions['scores'][row]}")
        write_lines(folder / "pred" / f"{name}.txt", rows)
    return {"truth": folder / "gt", "predictions": folder / "pred"}


def random_shape(rng):
    """Logits, and true labels that may lack some of the category's parts."""
    parts = list(PART_IDS.values())[rng.integers(5)]
    truth = rng.choice(rng.choice(parts, 3), rng.integers(5, 60))
    logits = rng.normal(size=(len(truth), 50))
    logits[np.arange(len(truth)), truth] += 3
    return logits, truth


def write_shapes(folder, shapes):
    for number, (prediction, truth) in enumerate(shapes):
        name = f"{number % 2:08}/{number:06}"
        write_lines(folder / "gt" / f"{name}.txt", (f"0.1 -2 3e-1 {part:.6f}" for part in truth))
        (path := folder / "pred" / f"{name}.npy").parent.mkdir(parents=True, exist_ok=True)
        np.save(path, prediction)
    return {"truth": folder / "gt", "predictions": folder / "pred"}

"""TrackEval or motrics in one process, for the environment of `make test-trackeval`.

    run_trackeval.py trackeval|motrics|tables FOLDER...

A folder for the first two has `label_02`, `results` and `evaluate_tracking.seqmap.training`. One
for `tables` has `truth.csv`, `predictions.csv` and `criterion.txt`, and is scored by TrackEval's
metrics on Shapely's overlaps. The last line of output is a JSON list, with each folder's figures by
class and then by sequence. Those of all sequences together are under `all`.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

SEQUENCE_MAP = "evaluate_tracking.seqmap.training"
CLASSES = ("car", "pedestrian")
NAMES = ["HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA"]
NAMES += ["MOTA", "MOTP", "IDF1", "IDSW", "Frag", "MT", "ML"]

Row = dict[str, str]


class Metrics:
    """HOTA, CLEAR and Identity of one class, sequence by sequence."""

    def __init__(self) -> None:
        from trackeval.metrics import CLEAR, HOTA, Identity

        quiet = {"PRINT_CONFIG": False}
        self.results: dict[Any, dict[str, Any]] = {
            m: {} for m in (HOTA(), CLEAR(quiet), Identity(quiet))
        }

    def add(self, name: str, data: dict[str, Any]) -> None:
        for metric, by_sequence in self.results.items():
            by_sequence[name] = metric.eval_sequence(data)

    def figures(self) -> dict[str, dict[str, float]]:
        found = defaultdict[str, dict[str, float]](dict)
        for metric, by_sequence in self.results.items():
            for name, own in {**by_sequence, "all": metric.combine_sequences(by_sequence)}.items():
                found[name] |= {key: float(np.mean(own[key])) for key in NAMES if key in own}
        return found


def by_trackeval(folder: Path) -> dict[str, Any]:
    from trackeval.datasets import Kitti2DBox

    places = {"GT_FOLDER": str(folder), "TRACKERS_FOLDER": str(folder), "TRACKER_SUB_FOLDER": ""}
    dataset = Kitti2DBox(places | {"TRACKERS_TO_EVAL": ["results"], "PRINT_CONFIG": False})
    metrics = {name: Metrics() for name in CLASSES}
    for sequence in dataset.seq_list:
        raw = dataset.get_raw_seq_data("results", sequence)
        for name, own in metrics.items():
            own.add(sequence, dataset.get_preprocessed_seq_data(raw, name))
    return {name: own.figures() for name, own in metrics.items()}


def by_motrics(folder: Path) -> dict[str, Any]:
    """It does not combine sequences, so there is nothing under `all`."""
    import motrics

    found: dict[str, Any] = {name: {} for name in CLASSES}
    for sequence in (line.split()[0] for line in (folder / SEQUENCE_MAP).read_text().splitlines()):
        labels, regions = motrics.load_kitti_gt(folder / "label_02" / f"{sequence}.txt")
        results = motrics.load_kitti(folder / "results" / f"{sequence}.txt")
        for name in CLASSES:
            kept = motrics.preprocess_kitti(labels, results, name, ignore_regions=regions)
            sides = (motrics.Frames(ids=kept[at], boxes=kept[at + 1]) for at in (0, 2))
            own = motrics.evaluate(*sides)
            figures = {"HOTA": own.hota.hota, "MOTA": own.clear.mota, "IDF1": own.identity.idf1}
            found[name][sequence] = figures
    return found


def of_tables(folder: Path) -> dict[str, Any]:
    criterion = (folder / "criterion.txt").read_text()
    frames: Any = defaultdict(lambda: defaultdict(lambda: ([], [])))
    for side, file in enumerate(("truth.csv", "predictions.csv")):
        for row in csv.DictReader((folder / file).read_text().splitlines()):
            if row["class"]:
                frames[row["class"], row["scene"]][int(row["timestamp"])][side].append(row)
    metrics = defaultdict[str, Metrics](Metrics)
    for (name, scene), by_time in frames.items():
        metrics[name].add(scene, _sequence([by_time[time] for time in sorted(by_time)], criterion))
    return {name: own.figures() for name, own in metrics.items()}


def _sequence(frames: list[tuple[list[Row], list[Row]]], criterion: str) -> dict[str, Any]:
    data: dict[str, Any] = {"num_timesteps": len(frames), "similarity_scores": []}
    for side, name in enumerate(("gt", "tracker")):
        tracks = sorted({row["track"] for frame in frames for row in frame[side]})
        ids = [
            np.array([tracks.index(row["track"]) for row in frame[side]], int) for frame in frames
        ]
        data |= {f"{name}_ids": ids, f"num_{name}_ids": len(tracks)}
        data[f"num_{name}_dets"] = sum(map(len, ids))
    for labels, predictions in frames:
        values = [_similarity(one, other, criterion) for one in labels for other in predictions]
        data["similarity_scores"].append(np.reshape(values, (len(labels), len(predictions))))
    return data


def _similarity(label: Row, prediction: Row, criterion: str) -> float:
    from shapely import affinity, box

    names = ("x", "y", "z", "length", "width", "height", "yaw")
    a, b = ({name: float(row[name]) for name in names} for row in (label, prediction))
    if criterion == "center_distance":
        return max(0.0, 1 - float(np.linalg.norm([a["x"] - b["x"], a["y"] - b["y"]])) / 2)

    def footprint(of: dict[str, float]) -> Any:
        upright = box(-of["length"] / 2, -of["width"] / 2, of["length"] / 2, of["width"] / 2)
        turned = affinity.rotate(upright, of["yaw"], (0, 0), use_radians=True)
        return affinity.translate(turned, of["x"], of["y"])

    shared = float(footprint(a).intersection(footprint(b)).area)
    sizes = [each["length"] * each["width"] for each in (a, b)]
    if criterion == "iou_3d":
        top = min(each["z"] + each["height"] / 2 for each in (a, b))
        shared *= max(0.0, top - max(each["z"] - each["height"] / 2 for each in (a, b)))
        sizes = [size * each["height"] for size, each in zip(sizes, (a, b), strict=True)]
    return shared / (sum(sizes) - shared)


if __name__ == "__main__":
    score = {"trackeval": by_trackeval, "motrics": by_motrics, "tables": of_tables}[sys.argv[1]]
    print(json.dumps([score(Path(folder)) for folder in sys.argv[2:]]))

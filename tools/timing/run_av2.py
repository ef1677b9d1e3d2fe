"""Prints av2's figures, unrounded: `run_av2.py FOLDER WORKERS CONFIGURATION...`.

The folder has `val/` and `predictions.feather`. Each configuration is a JSON object of arguments of
`DetectionCfg`, and gives one line of JSON. If the folder has `outcomes/`, the tables of the last
one are saved there. This runs in av2's own environment.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from av2.evaluation.detection.eval import evaluate, summarize_metrics
from av2.evaluation.detection.utils import DetectionCfg


def main(folder: Path, workers: int, configurations: list[str]) -> None:
    predictions = pd.read_feather(folder / "predictions.feather")
    files = sorted(folder.glob("val/*/annotations.feather"))
    labels = pd.concat(pd.read_feather(each).assign(log_id=each.parent.name) for each in files)
    for arguments in configurations:
        cfg = DetectionCfg(dataset_dir=folder / "val", **json.loads(arguments))
        dts, gts, _ = evaluate(predictions, labels.reset_index(drop=True), cfg, workers)
        table = summarize_metrics(dts, gts, cfg)
        by_class = {f"{metric}/{name}": x for (name, metric), x in table.stack().items()}
        print(json.dumps(table.mean().to_dict() | by_class))
    if (folder / "outcomes").is_dir():
        for name, boxes in {"dts": dts, "gts": gts}.items():
            boxes.rename(columns=str).to_parquet(folder / f"outcomes/{name}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])

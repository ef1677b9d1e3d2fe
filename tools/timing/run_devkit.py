"""Runs the installed nuscenes-devkit, in its own environment, and prints its phases' seconds.

python run_devkit.py DATAROOT VERSION SPLIT PREDICTIONS OUTPUT [SPLIT PREDICTIONS OUTPUT]...
"""

import json
import sys
import time
from contextlib import redirect_stdout

from nuscenes import NuScenes
from nuscenes.eval.detection.config import config_factory
from nuscenes.eval.detection.evaluate import DetectionEval


def main(dataroot: str, version: str, *runs: str) -> dict[str, float]:
    started = time.perf_counter()
    tables = NuScenes(version=version, dataroot=dataroot, verbose=False)
    seconds = {"tables": time.perf_counter() - started}
    for split, predictions, output in zip(runs[::3], runs[1::3], runs[2::3], strict=True):
        started = time.perf_counter()
        config = config_factory("detection_cvpr_2019")
        evaluation = DetectionEval(tables, config, predictions, split, output, verbose=False)
        seconds["loading and filtering"] = time.perf_counter() - started
        seconds["scoring"] = evaluation.main(plot_examples=0, render_curves=False)["eval_time"]
    return seconds


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        phases = main(*sys.argv[1:])
    print(json.dumps(phases))

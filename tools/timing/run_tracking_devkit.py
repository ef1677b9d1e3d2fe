"""Runs the installed devkit's tracking evaluator, in its own environment.

python run_tracking_devkit.py DATAROOT VERSION SPLIT PREDICTIONS OUTPUT [DATAROOT ...]...
"""

import sys

from nuscenes.eval.common.config import config_factory
from nuscenes.eval.tracking.evaluate import TrackingEval

if __name__ == "__main__":
    for start in range(1, len(sys.argv), 5):
        root, version, split, predictions, output = sys.argv[start : start + 5]
        config = config_factory("tracking_nips_2019")
        TrackingEval(config, predictions, split, output, version, root, False).main(False)

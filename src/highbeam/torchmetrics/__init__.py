"""The in-process evaluators as `torchmetrics.Metric`s, which gather across processes.

Names, options and result keys are those of torch-pointcloud 0.0.18, so its users can switch.
"""

from importlib.util import find_spec

if find_spec("torchmetrics") is None:
    raise ModuleNotFoundError(
        "highbeam.torchmetrics needs PyTorch: pip install 'highbeam[torchmetrics]'",
        name="torchmetrics",
    )

from highbeam.torchmetrics.boxes import BoxAveragePrecision, BoxMeanAveragePrecision
from highbeam.torchmetrics.instances import InstanceAveragePrecision, instance_matches
from highbeam.torchmetrics.nuscenes import NuScenesDetection
from highbeam.torchmetrics.parts import InstancePartMeanIntersectionOverUnion

__all__ = [
    "BoxAveragePrecision",
    "BoxMeanAveragePrecision",
    "InstanceAveragePrecision",
    "InstancePartMeanIntersectionOverUnion",
    "NuScenesDetection",
    "instance_matches",
]

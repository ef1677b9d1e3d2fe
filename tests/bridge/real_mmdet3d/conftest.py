import pickle

import pytest
from mmdet3d.structures import LiDARInstance3DBoxes


class Before1(pickle.Unpickler):
    """mmdetection3d 0.x kept its boxes in another module."""

    def find_class(self, module, name):
        return LiDARInstance3DBoxes if "mmdet3d" in module else super().find_class(module, name)


@pytest.fixture(scope="session")
def results(data):
    """Fast-BEV's real output for the infos, in the lidar's frame and the convention of 0.x."""
    with (data / "nuscenes/mmdet3d/results.pkl").open("rb") as file:
        return Before1(file).load()


@pytest.fixture(scope="session")
def classes():
    vehicles = ["car", "truck", "trailer", "bus", "construction_vehicle"]
    return [*vehicles, "bicycle", "motorcycle", "pedestrian", "traffic_cone", "barrier"]

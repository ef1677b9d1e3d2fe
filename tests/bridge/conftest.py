"""These tests run where highbeam cannot be imported. `make test-bridge` builds the environments."""

import os
import pickle
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from highbeam_bridge import __version__


@pytest.fixture(scope="session")
def data():
    usual = Path(__file__).parents[3] / "shared" / "data"
    folder = Path(os.environ.get("HIGHBEAM_TEST_DATA", usual))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real benchmark files: {folder}")
    return folder


@pytest.fixture(scope="session")
def infos(data):
    """The real mini_val infos of a fork of mmdetection3d 0.16."""
    return pickle.loads((data / "nuscenes/mmdet3d/nuscenes_infos_val.pkl").read_bytes())


@pytest.fixture(scope="session")
def kitti_val(data):
    """The real labels and PointPillars results, as the frameworks' `gt_annos` and `dt_annos`."""
    frames = (data / "kitti/val.txt").read_text().split()

    def annos(archive, width):
        with tarfile.open(data / f"kitti/{archive}.tar.gz") as packed:
            texts = {Path(m.name).stem: packed.extractfile(m).read() for m in packed if m.isfile()}
        return [as_anno(texts[frame].decode(), width) for frame in frames]

    return annos("label_2", 15), annos("pointpillars/results", 16)


def as_anno(text, width):
    words = np.array(text.split()).reshape(-1, width)
    numbers = words[:, 1:].astype(float)
    places = {"truncated": 0, "occluded": 1, "alpha": 2, "bbox": [3, 4, 5, 6], "score": -1}
    places.update(dimensions=[9, 7, 8], location=[10, 11, 12], rotation_y=13)
    return {"name": words[:, 0], **{key: numbers[:, place] for key, place in places.items()}}


@pytest.fixture
def fake_command(tmp_path, monkeypatch):
    """Puts a script in highbeam's place, which gives a version and otherwise runs `body`."""

    def install(body="pass", version=__version__):
        script = tmp_path / "a folder" / "highbeam"
        script.parent.mkdir()
        script.write_text(
            f"#!{sys.executable}\nimport os, sys\n"
            f"if '--version' in sys.argv: print('highbeam {version}')\n"
            f"else: {body}\n"
        )
        script.chmod(0o755)
        monkeypatch.setenv("HIGHBEAM_COMMAND", str(script))
        return script

    return install

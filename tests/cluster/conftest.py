import pytest

from highbeam.storage import buckets
from tests.cluster.s3 import s3_server
from tests.cluster.servers import LOOPBACK
from tests.kitti_files import unpack


@pytest.fixture(autouse=True)
def _no_credentials_of_the_user(monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    yield
    buckets.configure([])
    buckets._stores.clear()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        assert server.servers.addresses() == {LOOPBACK}
        yield server


@pytest.fixture(scope="session")
def nuscenes(data):
    """The arguments of a real evaluation."""
    return {
        "truth": data / "nuscenes" / "mini_val",
        "predictions": data / "nuscenes" / "fastbev" / "results_nusc.json",
        "split": "mini_val",
    }


@pytest.fixture(scope="session")
def kitti(data, tmp_path_factory):
    split = data / "kitti" / "first300" / "frames.txt"
    return unpack(data, tmp_path_factory.mktemp("kitti")) | {"split": split}

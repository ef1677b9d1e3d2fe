import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import highbeam
from examples import fleet
from highbeam.protocols.catalogue import find_benchmark
from highbeam.protocols.nuscenes import NuScenes
from tests.cluster.flink import flink_cluster
from tests.cluster.runs import assert_same_result, evaluation
from tests.cluster.s3 import BUCKET
from tests.cluster.servers import LOOPBACK
from tests.plugins import write_lights
from tests.suites import mini_val, save

pytestmark = pytest.mark.cluster

SHARDS = 24


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    with flink_cluster(tmp_path_factory.mktemp("flink")) as cluster:
        assert cluster.servers.addresses() == {LOOPBACK}
        yield cluster


@pytest.fixture
def flink(_cluster):
    _cluster.fill()
    return _cluster


def on(flink, *flags):
    return [f"--shards={SHARDS}", "--runner-config=flink", "--", *flink.flags, *flags]


def locally(benchmark, inputs, folder):
    return highbeam.evaluate(benchmark, **inputs, output=folder / "local", shards=SHARDS)


def failures(flink):
    return flink.ask(f"jobs/{flink.last_job()['jid']}/exceptions")["exceptionHistory"]["entries"]


def assert_both_task_managers_matched(flink):
    shards = flink.shards_matched(flink.last_job())
    assert sorted(shards) == sorted(flink.task_managers)
    assert min(shards.values()) > 0
    assert sum(shards.values()) == SHARDS


def test_nuscenes_from_bucket_to_bucket_equals_the_local_run(
    flink, s3, nuscenes, command, tmp_path
):
    expected = locally("nuscenes", nuscenes, tmp_path)
    remote = nuscenes | {name: s3.upload(nuscenes[name], name) for name in ("truth", "predictions")}
    output = f"s3://{BUCKET}/flink"

    ended = command(*evaluation("nuscenes", remote, output, *on(flink, *s3.flags)))

    assert (ended.status, ended.stdout) == (0, expected.manifest.summary + "\n"), ended.stderr
    assert_same_result(highbeam.load_run(output), expected)
    assert_both_task_managers_matched(flink)
    stored = s3.objects("flink/")
    assert not [name for name in stored if name.startswith(".")]
    job = flink.ask(f"jobs/{flink.last_job()['jid']}/config")
    assert s3.secret not in f"{stored['run.json']}{ended}{flink.servers.logs()}{job}"


def test_kitti_equals_the_local_run_though_its_launcher_has_left(flink, kitti, command, tmp_path):
    output = tmp_path / "flink"

    ended = command(*evaluation("kitti", kitti, output, *on(flink, "--no_wait_until_finish")))

    assert ended.status == 0, ended.stderr
    assert "submitted" in ended.stdout
    assert not (output / "run.json").exists()
    flink.servers.wait_for(lambda: flink.last_job()["end-time"] > 0)
    assert flink.last_job()["state"] == "FINISHED"
    assert not (output / ".highbeam").exists()
    assert_same_result(highbeam.load_run(output), locally("kitti", kitti, tmp_path))
    assert_both_task_managers_matched(flink)


def test_waymo_and_the_two_passes_of_tracking_equal_the_local_runs(flink, data, command, tmp_path):
    tracks = {"predictions": data / "nuscenes/tracking/megvii_kalman/results.json"}
    objects = {n: data / f"waymo/nuscenes_fastbev/{n}.bin" for n in ("truth", "predictions")}
    for benchmark, inputs in {
        "nuscenes-tracking": mini_val(data) | tracks,
        "waymo": objects,
    }.items():
        folder = tmp_path / benchmark
        ended = command(*evaluation(benchmark, inputs, folder / "flink", *on(flink)))
        assert ended.status == 0, ended.stderr
        assert_same_result(highbeam.load_run(folder / "flink"), locally(benchmark, inputs, folder))


def test_a_fleets_logs_and_their_tracks_equal_the_local_runs(flink, command, tmp_path):
    tables = {
        "truth": [each.labels() for each in fleet.DRIVES],
        "predictions": [each.seen_from_vehicle(each.predictions()) for each in fleet.DRIVES],
        "poses": [each.poses() for each in fleet.DRIVES],
        "ignore_zones": [pl.DataFrame([fleet.DEPOT])],
    }
    settings = {name: str(tmp_path / f"{name}.parquet") for name in tables}
    for name, parts in tables.items():
        pl.concat(parts).write_parquet(settings[name])
    inputs = {side: settings.pop(side) for side in ("truth", "predictions")}
    settings |= {"timestamp_unit": "ns", "truth_frame": "map", "prediction_frame": "ego"}
    flags = [f"--set={name}={value}" for name, value in settings.items()]

    for benchmark in ("boxes", "tracks"):
        folder = tmp_path / benchmark
        ended = command(*evaluation(benchmark, inputs, folder / "flink", *flags, *on(flink)))
        assert ended.status == 0, ended.stderr
        expected = locally(benchmark, inputs | {"settings": settings}, folder)
        assert_same_result(highbeam.load_run(folder / "flink"), expected)


def test_a_plug_in_that_the_workers_have_installed_equals_the_local_run(
    flink, command, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(flink.packages)
    paths = write_lights(tmp_path, "model.csv", wrong_every=10)
    inputs = dict(zip(("truth", "predictions"), paths, strict=True))

    ended = command(*evaluation("traffic-lights", inputs, tmp_path / "flink", *on(flink)))

    assert ended.status == 0, ended.stderr
    expected = locally("traffic-lights", inputs, tmp_path)
    assert_same_result(highbeam.load_run(tmp_path / "flink"), expected)
    assert_both_task_managers_matched(flink)


def test_a_blocked_input_ends_as_it_does_locally(flink, nuscenes, command, tmp_path):
    submission = json.loads(nuscenes["predictions"].read_text())
    submission["results"].popitem()
    (lacking := tmp_path / "lacking.json").write_text(json.dumps(submission))
    inputs = nuscenes | {"predictions": lacking}

    local = command(*evaluation("nuscenes", inputs, tmp_path / "local", f"--shards={SHARDS}"))
    remote = command(*evaluation("nuscenes", inputs, tmp_path / "flink", *on(flink)))

    assert (local.status, remote.status) == (3, 3), remote.stderr
    assert remote.stderr.partition("highbeam: ")[1:] == local.stderr.partition("highbeam: ")[1:]
    assert [file.name for file in (tmp_path / "flink").glob("[!.]*")] == ["quality.json"]


def test_a_job_that_fails_for_good_publishes_nothing(flink, nuscenes, command, tmp_path):
    class Broken(NuScenes):
        name = "broken"

        def match(self, batch):
            return 1 / 0

    find_benchmark(Broken)

    ended = command(*evaluation("broken", nuscenes, tmp_path, *on(flink)))

    assert (ended.status, ended.stdout) == (1, "")
    assert "ZeroDivisionError: division by zero" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert flink.last_job()["state"] == "FAILED"
    assert len(failures(flink)) >= 2
    assert [file.name for file in tmp_path.iterdir() if file.name != ".highbeam.lock"] == []


def test_a_job_survives_the_loss_of_a_task_manager(flink, nuscenes, command, tmp_path):
    output, victim = tmp_path / "flink", flink.task_managers[-1]

    def kill_in_mid_match():
        flink.servers.wait_for(lambda: any(output.glob(".highbeam/*/working/*/samples.parquet")))
        flink.servers.kill(victim)

    with ThreadPoolExecutor() as background:
        killed = background.submit(kill_in_mid_match)
        ended = command(*evaluation("nuscenes", nuscenes, output, *on(flink)))
        assert ended.status == 0, ended.stderr
        killed.result()

    assert failures(flink)
    assert_same_result(highbeam.load_run(output), locally("nuscenes", nuscenes, tmp_path))


@pytest.mark.parametrize(("severity", "status"), [("warning", 0), ("critical", 3)])
def test_a_suite_of_expectations_warns_and_blocks(flink, data, command, tmp_path, severity, status):
    from great_expectations.expectations import ExpectColumnValuesToBeBetween as Between

    suite = save(
        tmp_path / "team.json",
        Between(column="nds", min_value=0.4, meta={"table": "metrics"}),
        Between(column="predictions", max_value=122, severity=severity),
    )
    inputs = mini_val(data) | {"expectations": suite}

    ended = command(*evaluation("nuscenes", inputs, tmp_path / "flink", *on(flink)))

    assert ended.status == status, ended.stderr
    assert "predictions is 123" in ended.stderr
    assert "nds" not in ended.stderr

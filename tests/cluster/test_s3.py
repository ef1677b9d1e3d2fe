import gzip
import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

import highbeam
from highbeam.schemas.errors import InputError
from highbeam.storage import buckets, files, fingerprints
from tests.cluster.runs import assert_same_result, evaluation
from tests.cluster.s3 import BUCKET
from tests.cluster.servers import LOOPBACK
from tests.nights import CARS, METRIC
from tests.storage.test_history import record_at_once
from tests.storage.test_staging import *  # noqa: F403  The same rules must hold in a bucket.

pytestmark = pytest.mark.cluster


@pytest.fixture
def folder(s3, tmp_path):
    buckets.configure(s3.flags)
    return f"s3://{BUCKET}/{tmp_path.name} [é]"


@pytest.fixture(scope="module")
def uploaded(s3, nuscenes):
    return nuscenes | {
        "truth": s3.upload(nuscenes["truth"], "data [v1]/nuScenes é"),
        "predictions": s3.upload(nuscenes["predictions"], "results [3].json"),
    }


@pytest.mark.parametrize("size", [0, 1, 9_000_000])
def test_a_file_reads_back_whole_and_in_ranges(folder, size):
    content = (bytes(range(251)) * (size // 251 + 1))[:size]
    files.write(path := f"{folder}/a+b%20.bin", content)

    assert files.read_bytes(path) == content
    assert files.read_range(path, size // 2, size + 5) == content[size // 2 :]
    assert [(file.path, file.size) for file in files.files_at(folder)] == [(path, size)]


def test_a_writer_that_fails_leaves_no_file(folder):
    def write_half():
        with files.create(f"{folder}/half") as stream:
            stream.write(b"half")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_half()

    with pytest.raises(InputError, match="half: no such file"):
        files.read_bytes(f"{folder}/half")


def test_a_folder_is_neither_a_file_nor_a_prefix_of_its_neighbour(s3, folder):
    s3.client().put_object(Bucket=BUCKET, Key=f"{folder.split('/', 3)[3]}/run/marker/", Body=b"")
    for name in ("run/a", "run2/a"):
        files.write(f"{folder}/{name}", b"x")

    assert not files.is_file(f"{folder}/run")
    assert not files.is_file(f"s3://{BUCKET}")
    assert [file.path for file in files.list_files(f"{folder}/run")] == [f"{folder}/run/a"]
    files.delete_folder(f"{folder}/run")
    assert [file.path for file in files.list_files(folder)] == [f"{folder}/run2/a"]


def test_an_object_is_known_by_its_version_and_read_in_that_one(folder):
    files.write(path := f"{folder}/rewritten", b"a" * 3_000_000)
    before = files.stat(path)

    with files.open_file(path) as stream:
        stream.read(1)
        files.write(path, b"b" * 3_000_000)
        with pytest.raises(InputError, match="rewritten changed while it was being read"):
            stream.read()

    assert before.version != files.stat(path).version == files.list_files(folder)[0].version


def test_a_whole_file_that_is_replaced_meanwhile_is_read_in_its_new_version(folder, monkeypatch):
    files.write(path := f"{folder}/replaced", b"the first")
    later, stat = [b"the last and longest", b"next"], buckets.stat

    def stat_then_replace(path):
        found = stat(path)
        if later:
            files.write(path, later.pop())
        return found

    monkeypatch.setattr(buckets, "stat", stat_then_replace)
    assert files.read_bytes(path) == b"the last and longest"


def test_writers_of_a_history_do_not_disturb_each_other(folder):
    assert record_at_once(folder) == bytes(range(1, 17))


def test_a_bucket_in_another_region_is_followed_there(monkeypatch):
    """A stand-in replaces the client's transport, and answers as Amazon documents it."""
    from botocore import awsrequest, httpsession

    def answer(_, request):
        there = ".eu-west-1." in request.url and b"/eu-west-1/" in request.headers["Authorization"]
        listing = (
            "<Key>a/b</Key><Size>3</Size><ETag>1</ETag><LastModified>2026-01-01</LastModified>"
        )
        status, body = (
            (200, f"<Result><KeyCount>1</KeyCount><Contents>{listing}</Contents></Result>")
            if there
            else (301, "<Error><Code>PermanentRedirect</Code></Error>")
        )
        raw = SimpleNamespace(stream=lambda: io.BytesIO(body.encode()))
        headers = {"x-amz-bucket-region": "eu-west-1"}
        return awsrequest.AWSResponse(request.url, status, headers, raw)

    monkeypatch.setattr(httpsession.URLLib3Session, "send", answer)
    keys = "--s3_access_key_id=key", "--s3_secret_access_key=secret"
    buckets.configure([*keys, "--s3_region_name=us-west-2"])

    assert [file[:2] for file in files.list_files("s3://far/a")] == [("s3://far/a/b", 3)]


def test_a_policy_on_one_folder_is_enough(s3, monkeypatch):
    """A stand-in refuses what a policy on `team/*` would, and hides which objects are absent."""
    from botocore import awsrequest, httpsession

    def answer(session, request):
        address = urlsplit(request.url)
        if listed := parse_qs(address.query).get("prefix"):
            permitted = listed[0].startswith("team/")
        else:
            permitted = address.path == f"/{BUCKET}/team/readable"
        if permitted:
            return send(session, request)
        raw = SimpleNamespace(stream=lambda: [b"<Error><Code>AccessDenied</Code></Error>"])
        return awsrequest.AWSResponse(request.url, 403, {}, raw)

    for name in ("readable", "withheld"):
        s3.client().put_object(Bucket=BUCKET, Key=f"team/{name}", Body=b"x")
    send, team = httpsession.URLLib3Session.send, f"s3://{BUCKET}/team"
    monkeypatch.setattr(httpsession.URLLib3Session, "send", answer)
    buckets.configure(s3.flags)

    assert len(files.files_at(team)) == 2
    assert files.read_bytes(f"{team}/readable") == b"x"
    assert not files.is_file(f"{team}/read")
    for forbidden in (f"{team}/withheld", f"s3://{BUCKET}/others"):
        with pytest.raises(InputError, match="do not permit"):
            files.is_file(forbidden)


def test_an_object_that_is_stored_with_gzip_encoding_is_decoded(s3, folder):
    key = f"{folder.split('/', 3)[3]}/a.txt"
    s3.client().put_object(Bucket=BUCKET, Key=key, Body=gzip.compress(b"a"), ContentEncoding="gzip")

    assert files.read_text(f"{folder}/a.txt") == "a"


def test_two_runs_at_once_each_keep_their_own_flags(s3, tmp_path, monkeypatch):
    both_started, take_stamps = threading.Barrier(2, timeout=60), fingerprints.stamps

    def stamps(*arguments):
        both_started.wait()
        return take_stamps(*arguments)

    def evaluate(name, *flags):
        output = f"s3://{BUCKET}/{tmp_path.name}/{name}"
        inputs = {"truth": tmp_path / "cars.csv", "predictions": tmp_path / "cars.csv"}
        return highbeam.evaluate("boxes", **inputs, output=output, beam_flags=[*s3.flags, *flags])

    CARS.with_columns(score=0.5).write_csv(tmp_path / "cars.csv")
    monkeypatch.setattr(fingerprints, "stamps", stamps)
    with ThreadPoolExecutor(2) as threads:
        permitted = threads.submit(evaluate, "a")
        refused = threads.submit(evaluate, "b", "--s3_secret_access_key=wrong")

    with pytest.raises(InputError, match="the credentials were refused"):
        refused.result()
    buckets.configure([])  # As a later run would.
    assert permitted.result().metrics[METRIC] == 1
    assert permitted.result().matches().height == 2 * CARS.height


@pytest.mark.parametrize(
    "engine",
    [
        ["--direct_runner_bundle_repeat=1"],
        ["--direct_running_mode=multi_processing", "--direct_num_workers=2"],
    ],
    ids=["replayed", "processes"],
)
def test_bucket_to_bucket_equals_the_local_run(s3, uploaded, nuscenes, command, tmp_path, engine):
    expected = highbeam.evaluate("nuscenes", **nuscenes, output=tmp_path, shards=3)
    output = f"s3://{BUCKET}/{tmp_path.name}"

    ended = command(
        *evaluation("nuscenes", uploaded, output, "--shards=3", "--", *s3.flags, *engine)
    )

    assert ended.status == 0, ended.stderr
    assert_same_result(run := highbeam.load_run(output), expected)
    for role, fingerprint in run.manifest.inputs.items():
        assert fingerprint.digest == expected.manifest.inputs[role].digest
    stored = s3.objects(f"{tmp_path.name}/")
    assert sorted(stored) == sorted([*run.manifest.files, "run.json"])
    assert s3.secret not in f"{stored}{ended}"


def test_truth_is_prepared_in_a_bucket_that_the_environment_names(
    s3, uploaded, nuscenes, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret)
    prepared = f"s3://{BUCKET}/prepared"

    ended = command(
        "prepare",
        "nuscenes",
        "--truth",
        uploaded["truth"],
        "--split=mini_val",
        "--output",
        prepared,
    )

    assert ended.status == 0, ended.stderr
    run = highbeam.evaluate("nuscenes", **uploaded | {"truth": prepared}, output=tmp_path / "a")
    assert run.metrics == highbeam.evaluate("nuscenes", **nuscenes, output=tmp_path / "b").metrics


def test_kitti_reads_its_many_files_from_a_bucket(s3, kitti, tmp_path):
    frames = kitti["split"].read_text().split()[:20]
    (split := tmp_path / "split.txt").write_text("\n".join(frames))
    remote = {"split": s3.upload(split, "kitti/split.txt")}
    for role in ("truth", "predictions"):
        for frame in frames:
            s3.upload(kitti[role] / f"{frame}.txt", f"kitti/{role}/{frame}.txt")
        remote[role] = f"s3://{BUCKET}/kitti/{role}/"
    expected = highbeam.evaluate("kitti", **kitti | {"split": split}, output=tmp_path / "local")

    run = highbeam.evaluate(
        "kitti", **remote, output=f"s3://{BUCKET}/kitti/run", beam_flags=s3.flags
    )

    assert run.metrics == expected.metrics


@pytest.mark.parametrize("role", ["predictions", "output"])
def test_a_missing_bucket_is_named(s3, uploaded, command, tmp_path, role):
    places = uploaded | {"output": tmp_path, role: "s3://elsewhere/x"}

    ended = command(*evaluation("nuscenes", places, places.pop("output"), "--", *s3.flags))

    assert ended.status == 2
    assert "the bucket 'elsewhere' does not exist" in ended.stderr


def test_missing_credentials_are_named(s3, uploaded, command, tmp_path):
    ended = command(*evaluation("nuscenes", uploaded, tmp_path, "--", s3.flags[0]))

    assert ended.status == 2
    assert "needs AWS credentials, and none were found" in ended.stderr


def test_wrong_credentials_are_named_and_not_shown(s3, uploaded, command, tmp_path):
    flags = [*s3.flags, "--s3_secret_access_key=hunter2"]

    ended = command(*evaluation("nuscenes", uploaded, tmp_path, "--", *flags))

    assert ended.status == 2
    assert "the credentials were refused (SignatureDoesNotMatch)" in ended.stderr
    assert "hunter2" not in ended.stderr


def test_a_server_that_is_down_is_named(s3, uploaded, command, tmp_path):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{closed.getsockname()[1]}"
        flags = [*s3.flags, f"--s3_endpoint_url=http://{address}"]

        ended = command(*evaluation("nuscenes", uploaded, tmp_path, "--", *flags))

    assert ended.status == 1
    assert f"cannot reach the storage at {address}" in ended.stderr

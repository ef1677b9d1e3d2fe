"""Dataflow as far as it goes offline: Cloud Storage is an emulator, and no job is submitted."""

import gzip
import io
import json
import subprocess
import sys
import time
import venv
from importlib import resources
from pathlib import Path

import pytest

import highbeam
from highbeam.storage import buckets, files
from tests.cluster.runs import assert_same_result, evaluation
from tests.cluster.servers import LOOPBACK, Servers, free_ports, listens
from tests.nights import CARS, METRIC

pytestmark = pytest.mark.cluster

CONFIGS = resources.files("highbeam.runner_configs")
REQUIRED = ["--project=my-project", "--region=europe-west4", "--temp_location=gs://jobs/temp"]
ON_DATAFLOW = ["--runner-config=dataflow", "--", *REQUIRED]


@pytest.fixture(scope="module", autouse=True)
def gcs(tmp_path_factory):
    (port,) = free_ports(1)
    emulator = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory"]
    with Servers(tmp_path_factory.mktemp("gcs")) as servers, pytest.MonkeyPatch.context() as patch:
        servers.start(
            "gcs", [*emulator, f"--host={LOOPBACK}", f"--port={port}", "--default-bucket=jobs"]
        )
        servers.wait_for(lambda: listens(port))
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://{LOOPBACK}:{port}")
        yield


@pytest.fixture(scope="module")
def uploaded(gcs, nuscenes):
    buckets.configure(["--no_auth"])
    for role in ("truth", "predictions"):
        for file in files.files_at(source := str(nuscenes[role])):
            files.write(file.path.replace(source, f"gs://jobs/{role}"), files.read_bytes(file.path))
    return nuscenes | {role: f"gs://jobs/{role}" for role in ("truth", "predictions")}


def launch_template(parameters, job, *flags):
    """Calls the Flex Template's launcher as Dataflow does, and gives the job that it stores."""
    named = [f"--{name}={value}" for name, value in parameters.items()]
    added = ["--runner=DataflowRunner", "--job_name=scoring", f"--template_location={job}"]
    launcher = [sys.executable, CONFIGS / "flex_template.py"]
    ended = subprocess.run(
        [*launcher, *named, *added, *REQUIRED, "--no_auth", *flags], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    assert "submitted" in ended.stdout
    buckets.configure(["--no_auth"])
    return json.loads(files.read_text(job))


def files_of_highbeam(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(folder): file.read_bytes() for file in found}


def test_a_dry_run_builds_the_job_without_storage_or_credentials(command):
    absent = {"truth": "gs://absent/truth", "predictions": "gs://absent/results.json"}

    ended = command(
        *evaluation("nuscenes", absent, "gs://absent/run", *ON_DATAFLOW, "--dry_run=true")
    )

    assert (ended.status, ended.stderr) == (0, "")
    assert "nothing was submitted" in ended.stdout


def test_the_template_stages_a_package_that_is_whole(uploaded, nuscenes, tmp_path):
    parameters = uploaded | {
        "benchmark": "nuscenes",
        "output": "gs://jobs/run",
        "overwrite": "true",
    }
    described = json.loads((CONFIGS / "flex_template.json").read_text())["parameters"]
    assert parameters.keys() <= {each["name"] for each in described}

    job = launch_template(parameters, "gs://jobs/template.json")

    assert files.is_file("gs://jobs/run/.highbeam/owner"), "the job needs its claim to publish"
    staged = {Path(file.path).name: file for file in files.list_files("gs://jobs/temp")}
    assert staged["pipeline.pb"].size < 1_000_000
    name = files.read_text(staged["extra_packages.txt"].path).strip()
    assert name in json.dumps(job["environment"]["workerPools"][0]["packages"])
    (tmp_path / name).write_bytes(files.read_range(staged[name].path, 0, staged[name].size))
    venv.create(clean := tmp_path / "clean", with_pip=True)
    subprocess.run(
        [clean / "bin" / "pip", "install", "--quiet", "--no-compile", tmp_path / name], check=True
    )
    (installed,) = clean.glob("lib/*/site-packages/highbeam")
    assert files_of_highbeam(installed) == files_of_highbeam(Path(highbeam.__file__).parent)
    there = evaluation("nuscenes", nuscenes, tmp_path / "there")
    subprocess.run([clean / "bin" / "python", "-m", "highbeam", *there], check=True, cwd=tmp_path)
    expected = highbeam.evaluate("nuscenes", **nuscenes, output=tmp_path / "here")
    assert_same_result(highbeam.load_run(tmp_path / "there"), expected)


def test_with_an_image_no_package_is_staged(uploaded):
    image = "europe-west4-docker.pkg.dev/my-project/images/highbeam:1"
    parameters = uploaded | {"benchmark": "nuscenes", "output": "gs://jobs/imaged"}

    job = launch_template(parameters, "gs://jobs/imaged.json", f"--sdk_container_image={image}")

    (pool,) = job["environment"]["workerPools"]
    assert [each["containerImage"] for each in pool["sdkHarnessContainerImages"]] == [image]
    assert "highbeam-" not in json.dumps(pool.get("packages"))


def test_an_evaluation_runs_from_cloud_storage_to_cloud_storage(uploaded, nuscenes, tmp_path):
    expected = highbeam.evaluate("nuscenes", **nuscenes, output=tmp_path)

    run = highbeam.evaluate(
        "nuscenes", **uploaded, output="gs://jobs/run [2]", beam_flags=["--no_auth"]
    )

    assert_same_result(run, expected)
    assert not buckets.list_below("gs://jobs/run [2]/.highbeam")


def upload_encoded(content, name):
    """Stores it as `gcloud storage cp --gzip-local-all` does."""
    from google.cloud.storage import Client

    blob = Client.create_anonymous_client().bucket("jobs").blob(name)
    blob.content_encoding = "gzip"
    blob.upload_from_string(gzip.compress(content))
    return f"gs://jobs/{name}"


def test_tables_that_are_stored_with_gzip_encoding_are_decoded(tmp_path):
    CARS.with_columns(score=0.5).write_parquet(predictions := io.BytesIO())
    inputs = {
        "truth": upload_encoded(CARS.write_csv().encode(), "encoded/truth.csv"),
        "predictions": upload_encoded(predictions.getvalue(), "encoded/found.parquet"),
    }

    run = highbeam.evaluate("boxes", **inputs, output=tmp_path, beam_flags=["--no_auth"])

    assert (run.metrics[METRIC], run.matches().height) == (1, 2 * CARS.height)


def test_a_submission_that_is_stored_with_gzip_encoding_is_decoded(nuscenes, tmp_path):
    expected = highbeam.evaluate("nuscenes", **nuscenes, output=tmp_path / "plain")
    stored = upload_encoded(nuscenes["predictions"].read_bytes(), "encoded/results.json")
    inputs = nuscenes | {"predictions": stored, "beam_flags": ["--no_auth"]}

    assert (
        highbeam.evaluate("nuscenes", **inputs, output=tmp_path / "a").metrics == expected.metrics
    )


def test_a_missing_object_is_named():
    buckets.configure(["--no_auth"])

    with pytest.raises(highbeam.InputError, match="gs://jobs/absent: no such file"):
        files.read_bytes("gs://jobs/absent")


def test_an_object_is_known_by_its_generation_and_dated_alike_in_every_time_zone():
    buckets.configure(["--no_auth"])
    files.write(path := "gs://jobs/dated/file", b"one")
    seen = set()
    for zone in ("UTC0", "WIN5SUM,J1/0,J365/25"):  # The second is always on summer time.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            seen |= {files.stat(path), *files.list_files("gs://jobs/dated")}
        time.tzset()
    files.write(path, b"two")

    (before,) = seen
    assert before.version != files.stat(path).version
    assert files.read_range(path, 1, 9) == b"wo"


def test_each_run_acts_as_the_account_that_it_names(monkeypatch):
    from google.auth import credentials, impersonated_credentials

    def impersonate(source, account, *_):
        accounts.append(account)
        return source

    accounts = []
    monkeypatch.setattr("google.auth.default", lambda _: (credentials.AnonymousCredentials(), None))
    monkeypatch.setattr(impersonated_credentials, "Credentials", impersonate)
    for account in ("first", "second"):
        buckets.configure(["--project=p", f"--impersonate_service_account=delegate,{account}"])
        assert not files.is_file("gs://jobs/absent")

    assert accounts == ["first", "second"]


@pytest.mark.parametrize(
    ("output", "flags", "cause"),
    [
        ("gs://jobs/x", [], "needs Google Cloud credentials, and none were found"),
        ("gs://absent/x", ["--no_auth"], "the bucket 'absent' does not exist"),
        ("gs://jobs/x", ["--no_auth", "--temp_location=gs://absent/x"], "'absent' does not exist"),
        ("/runs/x", ["--no_auth"], "where Dataflow's workers cannot reach it"),
        ("s3://runs/x", ["--no_auth"], "outside Cloud Storage, where Dataflow's workers cannot"),
        ("gs://jobs/x", ["--dry_run=true", "--job_name=Not Valid"], "Invalid job_name"),
    ],
)
def test_what_cannot_work_is_refused_before_submitting(uploaded, command, output, flags, cause):
    never_submit = "--template_location=gs://jobs/refused.json"

    ended = command(*evaluation("nuscenes", uploaded, output, *ON_DATAFLOW, never_submit, *flags))

    assert ended.status == 2
    assert cause in ended.stderr

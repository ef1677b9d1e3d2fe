import json
import re
import socket
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from highbeam.driver.stage import Stage
from highbeam.driver.workflow import Workflow
from highbeam.pipelines.launch import launch
from highbeam.runners.options import as_flags, read_options
from highbeam.runners.packing import pack_highbeam
from highbeam.runners.runner import load_runner
from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import buckets, files
from highbeam.storage.staging import Staging

DATAFLOW = ["--project=p", "--region=r", "--temp_location=gs://bucket/t"]


@pytest.fixture(autouse=True)
def _forget_storage_flags():
    yield
    buckets.configure([])


@contextmanager
def job_manager(overview):
    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(overview if "overview" in self.path else []).encode())

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"--flink_master=127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run(folder, config, flags, stages=()):
    workflow = Workflow(staging := Staging(str(folder)), stages, lambda _: None)
    launch(lambda _: workflow, {}, staging, load_runner(config, flags), overwrite=False)


def test_the_default_runner_is_chosen_without_importing_beam():
    code = (
        "import sys; from highbeam.runners.runner import load_runner;"
        "assert load_runner(None, []).local;"
        "assert load_runner('direct', ['--runner=DirectRunner']).local;"
        "assert 'apache_beam' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_flags_replace_what_the_configuration_says_in_any_spelling():
    flags = ["--flink_master", "host:1", "--experiment=a", "--experiment=b", "--faster_copy"]

    options = read_options("flink", flags)

    assert options["flink_master"] == ["host:1"]
    assert options["experiments"] == ["a", "b"]
    assert options["environment_type"] == ["EXTERNAL"]
    assert "--faster_copy" in as_flags(options)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("--no_save_main_session=false", []), ("--save_main_session", ["--save_main_session"])],
)
def test_a_flag_undoes_a_switch(flag, expected):
    flags = as_flags(read_options("dataflow", [flag]))

    assert [each for each in flags if "main_session" in each] == expected


def test_another_type_of_environment_drops_the_configured_address():
    assert "environment_config" not in read_options("flink", ["--environment_type=LOOPBACK"])
    assert "environment_config" in read_options("flink", ["--environment_type=EXTERNAL"])


def test_a_configuration_is_read_from_a_file_as_people_save_it(tmp_path):
    (path := tmp_path / "my [é].yaml").write_bytes(
        b"\xef\xbb\xbfrunner: flink\r\n\r\nflink_master: h:1\r\n"
        b"flink_version: '1.20'\r\nfaster_copy: no\r\n"
    )

    runner = load_runner(str(path), [])

    assert runner.name == "flink"
    assert as_flags(runner.options) == ["--flink_master=h:1", "--flink_version=1.20"]


@settings(max_examples=20)
@given(
    st.lists(st.text().filter(lambda text: not re.match("(?i)--|true$|false$", text)), min_size=1),
    st.booleans(),
)
def test_values_reach_beam_as_they_were_typed(values, apart):
    pairs = (["--labels", value] if apart else [f"--labels={value}"] for value in values)

    assert read_options(None, [flag for pair in pairs for flag in pair])["labels"] == values


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("flnk", [], "Did you mean 'flink'"),
        ("flink", ["--paralelism=2"], "unknown option 'paralelism'. Did you mean 'parallelism'"),
        ("flink", ["--parallelism=two"], "--parallelism: invalid int value: 'two'"),
        ("flink", ["--parallelism"], "--parallelism: expected one argument"),
        ("flink", ["--faster_copy=maybe"], "--faster_copy: ignored explicit argument 'maybe'"),
        ("flink", ["--flink_job_server_jar=absent.jar"], "absent.jar: no such file"),
        (None, ["--direct_running_mode=multiprocessing"], "choose from .*multi_processing"),
        (None, ["--help"], "unknown option 'help'"),
        (None, ["stray"], "'stray' is not a Beam flag"),
        (None, ["--runner=FlnkRunner"], "Did you mean 'FlinkRunner'"),
        (None, ["--runner=FlinkRunner"], "Flink needs --flink_master"),
        ("dataflow", ["--region=r"], "Dataflow needs --project, --temp_location"),
        ("dataflow", [*DATAFLOW, "--temp_location=/tmp"], "must be a folder like gs://"),
        ("dataflow", [*DATAFLOW, "--temp_location=gs://Bucket/t"], "with a valid bucket name"),
    ],
)
def test_a_wrong_option_is_refused(config, flags, message):
    with pytest.raises(InputError, match=message):
        load_runner(config, flags)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s3_secret_acess_key: hunter2", r"mine\.yaml: unknown option"),
        ("s3_secret_access_key: hunter2: x", "not valid YAML"),
    ],
)
def test_a_wrong_file_is_refused_without_quoting_its_secrets(tmp_path, line, message):
    (path := tmp_path / "mine.yaml").write_text(line)

    with pytest.raises(InputError, match=message) as refused:
        load_runner(str(path), [])

    assert "hunter2" not in str(refused.value)


@pytest.mark.beam
def test_credentials_stay_out_of_beams_options_and_of_errors(tmp_path):
    def leak(*_):
        raise OSError("hunter2 was refused")

    flags = ["--s3_secret_access_key=hunter2"]
    assert load_runner(None, flags).options == {}
    with pytest.raises(RunError, match=r"^The run failed: (OSError: )?\*\*\* was refused"):
        run(tmp_path, None, flags, [Stage("leak", leak)])


@pytest.mark.parametrize(
    ("path", "module", "message"),
    [
        ("s3://bucket/x", "boto3", "needs highbeam's aws extra"),
        ("gs://bucket/x", "google.cloud.storage", "needs highbeam's gcp extra"),
        ("ftp://bucket/x", "boto3", "no file system for ftp://"),
        ("s3://key:hunter2@bucket/x", "boto3", r"^A s3:// path holds credentials"),
    ],
)
def test_a_path_that_cannot_be_opened_says_why(monkeypatch, path, module, message):
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(InputError, match=message):
        files.files_at(path)


def test_dataflow_without_its_extra_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.cloud.storage", None)

    with pytest.raises(InputError, match="Dataflow needs highbeam's gcp extra"):
        load_runner("dataflow", DATAFLOW)


@pytest.mark.parametrize("option", ["flink_master", "job_endpoint"])
def test_an_unreachable_cluster_is_named(tmp_path, option):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"

        with pytest.raises(RunError, match=f"Cannot reach a .* at {address}"):
            run(tmp_path, "flink", [f"--{option}={address}"])

    assert not (tmp_path / ".highbeam").exists()


@pytest.mark.parametrize(
    ("version", "slots", "flags", "message"),
    [
        ("1.14.6", 2, [], "runs Flink 1.14, and this Beam supports"),
        ("1.20.3", 2, ["--flink_version=1.19"], "but the cluster runs Flink 1.20"),
        ("1.20.3", 0, [], "has no task managers"),
        ("1.20.3", 2, ["--job_server_java_launcher=absent"], "needs Java"),
    ],
)
def test_a_cluster_that_cannot_run_the_job_says_why(tmp_path, version, slots, flags, message):
    with (
        job_manager({"flink-version": version, "slots-total": slots}) as master,
        pytest.raises((InputError, RunError), match=message),
    ):
        run(tmp_path, "flink", [master, *flags])


def test_a_cluster_that_would_not_restart_the_job_is_warned_of(tmp_path, capsys):
    with (
        job_manager({"flink-version": "1.20.3", "slots-total": 2}) as master,
        pytest.raises(InputError),
    ):
        run(tmp_path, "flink", [master, "--job_server_java_launcher=absent"])

    assert "Set restart-strategy.type" in capsys.readouterr().err


def test_the_package_for_workers_holds_code_and_data_but_no_caches(tmp_path):
    with tarfile.open(pack_highbeam(tmp_path)) as package:
        names = {member.name.partition("/")[2] for member in package if member.size}

    assert {"setup.py", "highbeam/api.py", "highbeam/runner_configs/flink.yaml"} <= names
    assert not [name for name in names if "__pycache__" in name]

import os
import shlex
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import highbeam_bridge
from highbeam_bridge import HighbeamWarning, InputError, QualityError, RunError

ROOT = Path(__file__).parents[2]
HEADER = "sample,class,x,y,z,width,length,height,yaw"


def evaluate(output="run", **arguments):
    arguments = {"truth": "labels.csv", "predictions": "boxes.csv", **arguments}
    return highbeam_bridge.evaluate("nuscenes", output=output, **arguments)


def test_a_run_has_its_settings_metrics_and_warnings(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(f"{HEADER}\n1,gabelstapler ü,12,3,1,1,2,2,0\n", "utf-8")
    Path("boxes.csv").write_text(f"{HEADER},score\n1,gabelstapler ü,13,3,1,1,2,2,0,1\n", "utf-8")
    Path("settings.yaml").write_text("frame: ego\ndist_ths: [2]")
    Path("numpy.py").write_text("raise SystemExit('the training environment leaked')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONHOME", sys.prefix)
    settings = {"class_range": {"gabelstapler ü": np.float32(30)}, "dist_ths": np.array([1e-5, 2])}
    with pytest.warns(HighbeamWarning) as shown:
        run = evaluate("-a run", config=Path("settings.yaml"), settings=settings, shards=1)
    assert (run.path, run.metrics["map"]) == (str(tmp_path / "-a run"), pytest.approx(0.5))
    assert [str(each.message) for each in shown] == list(run.warnings.values())
    assert "1 of 1 predictions have no velocity" in run.warnings["no_velocity"]
    assert {each.filename for each in shown} == {__file__}
    assert capfd.readouterr() == ("", "")
    assert not run.partial


def test_a_partial_run_is_marked_and_warns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(f"{HEADER}\n1,car,12,3,1,1,2,2,0\n2,car,12,3,1,1,2,2,0\n")
    Path("boxes.csv").write_text(f"{HEADER},score\n1,car,12,3,1,1,2,2,0,1\n")
    with pytest.warns(HighbeamWarning, match="This run is partial: it scores"):
        run = evaluate(settings={"frame": "ego", "missing_samples": "skip"})
    assert run.partial


def test_an_error_has_highbeams_message(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'dist_ths'"):
        evaluate(tmp_path, settings={"dist_th": [1]})


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("print('5 s\\nhighbeam: a\\n b', file=sys.stderr); sys.exit(3)", QualityError, "^a\n b$"),
        ("sys.exit('Traceback')", RunError, "ended with status 1.\nTraceback"),
        ("os.kill(os.getpid(), 9)", RunError, "killed by signal 9"),
        ("pass", RunError, "has no run.json"),
    ],
)
def test_any_other_ending_says_why(fake_command, tmp_path, body, error, message):
    fake_command(body)
    with pytest.raises(error, match=message):
        evaluate(tmp_path)


def test_the_command_is_on_the_path_or_is_several_words(fake_command, monkeypatch):
    script = fake_command("sys.exit('found')")
    monkeypatch.setenv("HIGHBEAM_COMMAND", shlex.join([sys.executable, str(script)]))
    with pytest.raises(RunError, match="found"):
        evaluate()
    monkeypatch.delenv("HIGHBEAM_COMMAND")
    monkeypatch.setenv("PATH", str(script.parent))
    with pytest.raises(RunError, match="found"):
        evaluate()


def test_another_version_is_refused_with_the_line_that_installs_the_right_one(fake_command):
    fake_command(version="9.1.0")
    with pytest.raises(RunError, match=r"(?s)highbeam 9\.1\.0.*uv tool install .*/highbeam-.*whl"):
        evaluate()


def test_a_run_in_a_bucket_and_a_table_in_memory_are_refused():
    with pytest.raises(InputError, match="Give a folder"):
        evaluate("s3://bucket/run")
    with pytest.raises(InputError, match="Save it, and give its path"):
        evaluate(truth=np.zeros(7))


def test_it_needs_only_numpy_of_any_version():
    assert metadata.requires("highbeam-bridge") == ["numpy"]


def test_it_installs_alone_from_a_git_url_and_then_names_that_commit(tmp_path):
    venv.create(tmp_path, system_site_packages=True)

    def python(*arguments, **options):
        command = [tmp_path / "bin/python", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    url = f"git+{ROOT.as_uri()}"
    python("-m", "pip", "install", "--force-reinstall", "--no-deps", f"{url}#subdirectory=bridge")
    python("-m", "pip", "check", check=True)
    installed = next(tmp_path.glob("lib/*/site-packages"))
    assert {each.name.partition("-")[0] for each in installed.iterdir()} == {"highbeam_bridge"}
    script = "import highbeam_bridge as b; b.evaluate('kitti', predictions='p', output='o')"
    ended = python("-c", script, env={**os.environ, "HIGHBEAM_COMMAND": "", "PATH": ""})
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    assert "There is no highbeam on the PATH" in ended.stderr
    assert ended.stderr.endswith(f"uv tool install --force --python 3.11 {url}@{commit}")

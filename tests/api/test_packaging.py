import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).parents[2]
CONFIGURATION = "d.config_factory('detection_cvpr_2019')"


def wheel(folder):
    subprocess.run(["git", "clone", "-q", ROOT, folder / "clone"], check=True)
    subprocess.run([sys.executable, "-m", "build", "-o", folder, folder / "clone"], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_runs_beside_a_users_own_modules(tmp_path, source):
    environment, work = tmp_path / "an environment", tmp_path / "work"
    venv.create(environment, with_pip=True)
    python = environment / "bin" / "python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-deps", source(tmp_path)], check=True
    )
    # The dependencies are borrowed. That does not run this checkout's own editable link.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    work.mkdir()
    for name in ("transforms", "metrics"):
        (work / f"{name}.py").write_text("raise SystemExit('the wrong module')")

    def run(*command):
        return subprocess.run(command, cwd=work, check=True, capture_output=True, text=True).stdout

    assert str(packages) in run(python, "-c", "import highbeam; print(highbeam.__file__)")
    assert "car" in run(python, "-c", f"import highbeam.devkit as d; print({CONFIGURATION})")
    assert "runs/demo/comparison/report.html" in run(environment / "bin" / "highbeam", "demo")
    assert (work / "runs/demo/candidate/run.json").is_file()

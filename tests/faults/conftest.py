import shutil
from pathlib import Path

import pytest

import highbeam


class Rerun:
    """A finished run of the baseline, with a user's notes, that the candidate is to replace."""

    def __init__(self, folder, synthetic, runs):
        self.output = shutil.copytree(runs["baseline"].path, folder / "output")
        self.predictions = Path(shutil.copy(synthetic.candidate, folder))
        self.truth, self._runs = synthetic.truth, runs
        self._notes = [self.output / "notes.txt", self.output / "matches/class=car/notes.txt"]
        for note in self._notes:
            note.write_text("mine")

    def arguments(self, output=None):
        """The command that replaces the run, or else writes to a new folder `output`."""
        inputs = "--truth", self.truth, "--split", "demo", "--predictions", self.predictions
        target = ("--output", output) if output else ("--output", self.output, "--overwrite")
        return "evaluate", "nuscenes", *inputs, "--shards", 2, *target

    def holds(self, output=None):
        """Which model's run the folder holds. It must be whole, and the notes must be there."""
        assert [note.read_text() for note in self._notes] == ["mine", "mine"]
        found = highbeam.load_run(output or self.output)
        (model,) = (name for name, run in self._runs.items() if run.metrics == found.metrics)
        assert found.matches().equals(self._runs[model].matches())
        assert found.manifest.summary == self._runs[model].manifest.summary
        assert all(Path(found.path, name).is_file() for name in found.manifest.files)
        return model

    @property
    def tidy(self):
        return not (self.output / ".highbeam").exists()


@pytest.fixture(scope="session")
def finished_runs(synthetic, tmp_path_factory):
    return {
        model: highbeam.evaluate(
            "nuscenes",
            truth=synthetic.truth,
            split="demo",
            predictions=getattr(synthetic, model),
            output=tmp_path_factory.mktemp(model),
            shards=2,
        )
        for model in ("baseline", "candidate")
    }


@pytest.fixture
def rerun(tmp_path, synthetic, finished_runs):
    return Rerun(tmp_path, synthetic, finished_runs)

"""How far a run is, told through its staging folder so that it works on any runner."""

from typing import NamedTuple

from highbeam.storage import files
from highbeam.storage.staging import Staging


class Progress(NamedTuple):
    """`tasks` is 0 for a stage that is not divided."""

    stage: str
    done: int = 0
    tasks: int = 0


def announce(staging: Staging, stage: str, tasks: int) -> None:
    files.write(staging.private("progress", "stage"), f"{tasks} {stage}".encode())


def task_done(staging: Staging, stage: str, number: int) -> None:
    files.write(staging.private("progress", stage, str(number)), b"")


def read_progress(staging: Staging) -> Progress | None:
    """None before the first stage, and once the staging is cleared."""
    if not files.is_file(announced := staging.private("progress", "stage")):
        return None
    tasks, _, stage = files.read_text(announced).partition(" ")
    return Progress(stage, len(files.list_files(staging.private("progress", stage))), int(tasks))

"""The nightly job: each model's night, one after the other, and the history that they add to."""

import datetime
import re
from collections.abc import Callable, Sequence
from functools import partial

from highbeam.pipelines.nightly.candidates import Candidate
from highbeam.pipelines.nightly.job_file import read_nightly
from highbeam.pipelines.nightly.night import Attempt, unattempted
from highbeam.protocols.catalogue import BrokenPluginError
from highbeam.reports.history_files import history_files
from highbeam.runners.runner import load_runner
from highbeam.schemas.errors import InputError
from highbeam.schemas.history import ERRORS, Night
from highbeam.schemas.run import REPORT
from highbeam.storage.history import History


def run_nightly(
    config: str, date: datetime.date | None, tell: Callable[[str], None], *, overwrite: bool = False
) -> tuple[list[Night], str]:
    """The outcome for each model, and the path of the trend page. `tell` receives the progress.

    A fault in `config` raises `InputError` before any work. A model's fault is its night's outcome.
    """
    nightly = read_nightly(config)
    runner = load_runner(nightly.runner_config, nightly.beam_flags)
    if not runner.waits:
        raise InputError(f"{config}: the runner must wait for each job, whose result is compared.")
    date = date or datetime.datetime.now(nightly.zone).date()
    models = nightly.in_order()
    candidates: list[Candidate | BrokenPluginError] = []
    for model in models:
        try:
            candidates.append(Candidate.of(model, date, runner, config, nightly.output))
        except BrokenPluginError as error:
            candidates.append(error)
    midnight = datetime.datetime.combine(date, datetime.time(), nightly.zone)
    history = History(nightly.output, history_files)
    history.require_usable()
    _require_same_spelling([model.name for model in models], history, config)

    nights = []
    for model, candidate in zip(models, candidates, strict=True):
        name = model.name
        with history.turn(name, partial(tell, f"{name}: waiting for another invocation")):
            if isinstance(candidate, BrokenPluginError):
                nights.append(unattempted(model, date, history, str(candidate)))
            else:
                attempt = Attempt(candidate, midnight, history, tell, overwrite=overwrite)
                nights.append(attempt.make())
    history.refresh()  # An invocation may have died between an entry and its views.
    return nights, history.path(REPORT)


def require_passed(nights: Sequence[Night]) -> None:
    """Raises the error of the lowest exit status, so that 4 means that every model was scored."""
    failed = [night for night in nights if not night.succeeded]
    for status, error in ERRORS.items():
        if any(night.status == status for night in failed):
            named = ", ".join(f"{night.model} ({night.status})" for night in failed)
            raise error(f"{len(failed)} of {len(nights)} models did not pass: {named}.")


def _require_same_spelling(names: Sequence[str], history: History, config: str) -> None:
    """A model whose name was retyped would start afresh, and leave its baseline behind."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    known = sorted({night.model for night in history.attempts() if night.run})
    for name in (name for name in names if name not in known):
        for other in (other for other in known if letters(other) == letters(name)):
            raise InputError(
                f"{config}: the model {name!r} differs from the history's {other!r} only in case "
                f"or punctuation. Write {other!r} to go on from its baseline, or give a new model "
                "a name of its own."
            )

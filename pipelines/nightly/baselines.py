"""Which run a night is judged against, and that run on the night's own truth and settings."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from highbeam.pipelines.compare.comparable import require_comparable, truth_unproven
from highbeam.pipelines.nightly.candidates import Candidate, Inputs
from highbeam.pipelines.nightly.job_file import find_predictions
from highbeam.schemas.errors import InputError, QualityError
from highbeam.schemas.history import Baseline, Night, standing
from highbeam.schemas.nightly import LAST_PASSED
from highbeam.storage.history import History
from highbeam.storage.runs import Run, load_run


def open_run(history: History, folder: str | None) -> Run | None:
    """A run of the history, or None if it was removed or is damaged."""
    with suppress(InputError):
        return load_run(history.path(folder)) if folder else None
    return None


class Baselines:
    """The baselines of one model on one date, given all of the model's attempts."""

    def __init__(
        self, candidate: Candidate, date: datetime.date, attempts: Sequence[Night], history: History
    ) -> None:
        self._candidate, self._wanted, self._date = candidate, candidate.model.baseline, date
        self._attempts, self._history = attempts, history
        self._before = [night for night in attempts if night.date < date]
        # Only another verdict replaces a verdict.
        verdicts = standing(night for night in self._before if night.judged)
        self._passed = [night for night in verdicts if night.status == "passed"]

    def find(self) -> Baseline | None:
        """None for the model's first night, and for the night that is itself the pinned one."""
        if self._wanted == self._date:
            return None
        if self._wanted == LAST_PASSED:
            night = self._last_passed()
        elif isinstance(self._wanted, str):
            return self._baseline(self._wanted, None)
        else:
            night = self._night_of(self._wanted)
        return self._baseline(str(night.run), night.date) if night else None

    def still_serves(self, baseline: Baseline) -> bool:
        """A night that still passes goes on serving, so a backfill alters no later night."""
        if self._wanted == LAST_PASSED and any(baseline.run == each.run for each in self._passed):
            return True
        return baseline == self.find()

    def on_equal_terms(self, baseline: Baseline, run: Run, inputs: Inputs, folder: str) -> Baseline:
        """The baseline, scored again into `folder` if its truth, split or settings were others.

        `run` is the night's own. A run from outside the history is taken as it is.
        """
        stored = load_run(self._history.path(baseline.run))
        if baseline.date is None or self._candidate.same_protocol(stored, inputs):
            return baseline
        for used in filter(None, (night.baseline for night in reversed(self._attempts))):
            again = open_run(self._history, used.rescored) if used == baseline else None
            if again and self._candidate.same_protocol(again, inputs):
                return used
        try:
            self._score_again(baseline.date, stored, folder)
        except (InputError, QualityError) as error:
            with suppress(InputError):  # The truth may only have been saved in another way.
                require_comparable(stored, run)
                if not truth_unproven(stored, run):
                    return baseline
            raise InputError(
                f"The truth, split or settings have changed since the baseline of {baseline.date}, "
                f"which cannot be scored again. {error}"
            ) from None
        return replace(baseline, rescored=folder)

    def _score_again(self, date: datetime.date, stored: Run, folder: str) -> None:
        for predictions in self._places(date):
            with suppress(InputError):
                inputs = self._candidate.fingerprint(predictions)
                if self._candidate.same_outputs(stored, inputs):
                    break
        else:
            raise InputError("Its predictions are gone, or have changed. Put them back.")
        self._candidate.evaluate(
            predictions, inputs, self._history.path(folder), date, checked=False
        )

    def _places(self, date: datetime.date) -> Iterator[str]:
        """Where a night's predictions were, and where the pattern leads today."""
        yield from {n.predictions for n in self._attempts if n.date == date and n.predictions}
        with suppress(FileNotFoundError, InputError):
            yield find_predictions(self._candidate.model, date)

    def _last_passed(self) -> Night | None:
        """Failing that, a pass that was since overturned, or else the first night with a score."""
        if passed := self._passed or [each for each in self._before if each.status == "passed"]:
            return passed[-1]
        return next((night for night in standing(self._before) if night.run), None)

    def _night_of(self, date: datetime.date) -> Night:
        for night in standing(self._attempts):
            if night.date == date and night.run:
                return night
        raise InputError(f"The baseline is the night of {date}, which has not been scored.")

    def _baseline(self, folder: str, date: datetime.date | None) -> Baseline:
        return Baseline(folder, load_run(self._history.path(folder)).manifest.run_id, date)

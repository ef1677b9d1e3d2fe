"""Which runs a night is judged against, and those runs on the night's own truth and settings."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile

import polars as pl

from highbeam.pipelines.compare.comparable import require_comparable, truth_unproven
from highbeam.pipelines.nightly.best_nights import best_by_log
from highbeam.pipelines.nightly.candidates import Candidate, Inputs
from highbeam.pipelines.nightly.job_file import find_predictions
from highbeam.schemas.errors import InputError, QualityError
from highbeam.schemas.history import Baseline, Night, standing
from highbeam.schemas.nightly import AUTOMATIC, LAST_PASSED, OtherModel
from highbeam.storage.history import History
from highbeam.storage.runs import Run, load_run


def open_run(history: History, folder: str | None) -> Run | None:
    """A run of the history, or None if it was removed or is damaged."""
    with suppress(InputError):
        return load_run(history.path(folder)) if folder else None
    return None


class Baselines:
    """The baselines of one model on one date."""

    def __init__(self, candidate: Candidate, date: datetime.date, history: History) -> None:
        self._candidate, self._wanted, self._date = candidate, candidate.model.baseline, date
        self._attempts, self._history = history.attempts(candidate.model.name), history
        self._before = [night for night in self._attempts if night.date < date]
        # A night keeps its verdict until another attempt at it is judged too.
        verdicts = standing(night for night in self._before if night.judged)
        self._passed = [night for night in verdicts if night.succeeded]

    def find(self, run: Run) -> list[Baseline]:
        """The runs that `run` is held to, the latest first. A night that is the baseline has none.

        Only the default gives several, since each gated figure may have had another best night.
        """
        wanted, name = self._wanted, self._candidate.model.name
        if wanted in (self._date, OtherModel(model=name)):
            return []
        if isinstance(wanted, OtherModel):
            if not (other := self._night_of(wanted.model, self._date)).succeeded:
                raise InputError(
                    f"The baseline is {other.model} on {other.date}, whose own night did not pass "
                    f"({other.status}). Mend that first."
                )
            return [replace(self._baseline(other), model=wanted.model)]
        if isinstance(wanted, datetime.date):
            return [self._baseline(self._night_of(name, wanted))]
        if wanted not in AUTOMATIC:
            return [Baseline(wanted, load_run(wanted).manifest.run_id, None)]
        if not self._passed:
            return self._stand_in()
        nights = self._passed[-1:] if wanted == LAST_PASSED else self._best_nights(run)
        return [self._baseline(night) for night in nights]

    def still_serve(self, baselines: Sequence[Baseline], run: Run) -> bool:
        """Nights that still pass go on serving, so a backfill alters no later night."""
        passing = {night.run for night in self._passed} if self._wanted in AUTOMATIC else set()
        if all(baseline.run in passing for baseline in baselines):
            return True
        with suppress(InputError):
            return baselines == self.find(run)
        return False

    def on_equal_terms(self, baseline: Baseline, run: Run, inputs: Inputs, folder: str) -> Baseline:
        """The baseline, scored again into `folder` if its truth, split or settings were others.

        `run` is the night's own. A run that is no night of this model is taken as it is.
        """
        stored = load_run(self._history.path(baseline.run))
        if baseline.model or not baseline.date or self._candidate.same_protocol(stored, inputs):
            return baseline
        for used in (each for night in reversed(self._attempts) for each in night.baselines):
            again = open_run(self._history, used.rescored) if used == baseline else None
            if again and self._candidate.same_protocol(again, inputs):
                return used
        try:
            self._score_again(baseline.date, stored, inputs, folder)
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

    def _best_nights(self, run: Run) -> list[Night]:
        """The nights that may be the best in some gated figure, since a baseline was accepted.

        The log's figures compare only on one truth. The last night that passed knows which earlier
        ones it was behind, whatever their truth, so nights that it outdid are not scored again.
        """
        last = self._passed[-1]
        since = next((n.accepted for n in reversed(self._passed) if n.accepted), datetime.date.min)
        nights = [night for night in self._passed if night.date >= since]
        recorded_since = dropwhile(lambda night: night.attempt != last.attempt, self._before)
        dates = {last.date, *last.behind}
        for protocol in {night.digests.protocol for night in recorded_since if night.digests}:
            alike = (n for n in nights if n.digests and n.digests.protocol == protocol)
            dates |= best_by_log(
                self._candidate, list(filter(self._is_kept, alike)), run, self._run_of
            )
        return [night for night in reversed(self._passed) if night.date in dates]

    def _is_kept(self, night: Night) -> bool:
        """Under version 1 of the history, users could remove every run but the last that passed."""
        return night.format_version > 1 or self._run_of(night) is not None

    def _run_of(self, night: Night) -> Run | None:
        return open_run(self._history, night.run)

    def _stand_in(self) -> list[Baseline]:
        """While no night passes, a pass that was overturned, or else the first night with a score.

        A model therefore cannot start afresh merely by failing.
        """
        overturned = [night for night in reversed(self._before) if night.succeeded]
        for night in [*overturned, *standing(self._before)]:
            if night.run and not load_run(self._history.path(night.run)).mistakes():
                return [self._baseline(night)]
        return []

    def _score_again(self, date: datetime.date, stored: Run, tonight: Inputs, folder: str) -> None:
        if self._candidate.has_daily_truth and not self._candidate.same_truth(stored, tonight):
            raise InputError("Its predictions are for the drives of its own night.")
        for predictions in self._places(date):
            with suppress(InputError):
                inputs = self._candidate.fingerprint(predictions)
                if self._candidate.same_outputs(stored, inputs):
                    break
        else:
            raise InputError("Its predictions are gone, or have changed. Put them back.")
        again = self._candidate.evaluate(
            predictions, inputs, self._history.path(folder), date, checked=False
        )
        _require_predicted(again, stored)

    def _places(self, date: datetime.date) -> Iterator[str]:
        """Where a night's predictions were, and where the pattern leads today."""
        yield from {n.predictions for n in self._attempts if n.date == date and n.predictions}
        with suppress(FileNotFoundError, InputError):
            yield find_predictions(self._candidate.model, date)

    def _night_of(self, model: str, date: datetime.date) -> Night:
        for night in standing(self._history.attempts(model)):
            if night.date == date and night.run:
                return night
        raise InputError(f"The baseline is {model} on {date}, which has not been scored.")

    def _baseline(self, night: Night) -> Baseline:
        try:
            run = load_run(self._history.path(str(night.run)))
        except InputError as error:
            raise InputError(
                f"The baseline is {night.model} on {night.date}. {error}\n"
                f"Restore it, or set baseline to {self._date} to start afresh from this night."
            ) from None
        return Baseline(str(night.run), run.manifest.run_id, night.date)


def _require_predicted(again: Run, stored: Run) -> None:
    """A baseline that never saw the truth's new samples would miss all of their labels."""
    new = again.profile().join(stored.samples(), "sample", "anti").filter(pl.col("labels") > 0)
    if (unseen := new.filter(predictions=0).height) > new.height / 2:
        raise InputError(f"It has no predictions for {unseen:,} samples that are new since then.")

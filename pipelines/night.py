"""One model's night: find the predictions, score them, compare, and apply the gates."""

import datetime
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from highbeam.pipelines.candidates import Candidate
from highbeam.pipelines.comparing import compare_runs, judge_run
from highbeam.readers.nightly import find_predictions
from highbeam.readers.runs import Run, load_run
from highbeam.reports.history_report import leads
from highbeam.reports.terminal import caveats
from highbeam.schemas.errors import HighbeamError, InputError, QualityError
from highbeam.schemas.gates import GateResult
from highbeam.schemas.history import Baseline, Digests, Night, Status, standing
from highbeam.schemas.nightly import LAST_PASSED
from highbeam.storage import files
from highbeam.storage.history import History
from highbeam.storage.staging import Staging


class Attempt:
    """Fills in a `Night` step by step, so that one that fails keeps what was known by then."""

    def __init__(
        self,
        candidate: Candidate,
        midnight: datetime.datetime,
        history: History,
        tell: Callable[[str], None],
        *,
        overwrite: bool,
    ) -> None:
        self._candidate, self._model, self._midnight = candidate, candidate.model, midnight
        self._history, self._tell, self._overwrite = history, tell, overwrite
        name, date = self._model.name, midnight.date()
        attempts = history.attempts(name)
        self._tries = [night for night in attempts if night.date == date]
        self._earlier = self._tries[-1] if self._tries else None
        self._others = [night for night in standing(attempts) if night.date != date]
        self._night = Night(
            model=name,
            date=date,
            benchmark=candidate.benchmark.name,
            attempt=history.new_attempt(name, date),
            status="unfinished",
            reason="The job is still running, or it was killed. In that case, run this date again.",
        )

    def make(self) -> Night:
        """The night's outcome. It is recorded unless the history already says the same."""
        try:
            night = self._play()
        except QualityError as error:
            night = self._ended("blocked", str(error))
        except InputError as error:
            night = self._ended("uncompared" if self._night.run else "unreadable", str(error))
        except Exception as error:  # Whatever went wrong, the other models are still to be scored.
            logging.getLogger(__name__).exception("%s crashed", self._model.name)
            known = isinstance(error, HighbeamError)
            night = self._ended("crashed", str(error) if known else repr(error))
        earlier = self._earlier
        if earlier and replace(night, attempt=earlier.attempt) == earlier:
            files.delete_folder(self._history.path(self._night.attempt))
            return earlier
        if earlier and earlier.judged and night.digests is None:
            # Old predictions get cleared away, and that must not erase what they scored.
            return replace(night, warnings=["The history keeps this date's earlier result."])
        self._history.record(night)
        return night

    def _play(self) -> Night:
        try:
            predictions = find_predictions(self._model, self._night.date)
        except FileNotFoundError as wanted:
            reason = f"There are no predictions at {wanted}. Run this date again once they arrive."
            return self._ended("missing", reason)
        digests = self._candidate.digests(predictions, self._history.folder)
        self._note(predictions=predictions, digests=digests)
        if self._overwrite:
            self._tries, self._earlier = [], None
        earlier = self._earlier if self._earlier and self._earlier.digests == digests else None
        if earlier and self._still_holds(earlier):
            self._tell(f"{self._model.name}: nothing has changed since this date was scored")
            return earlier
        if stale := self._staleness(predictions, digests):
            return self._ended("stale", stale)
        if not earlier or earlier.status in ("unfinished", "stale"):
            self._history.record(self._night)
            self._earlier = None
        gates = self._judge(self._score(predictions, digests), digests)
        self._note(gates=gates)
        if failed := [f"{gate.subject}: {gate.reason}" for gate in gates if gate.failed]:
            return self._ended("failed", "\n".join(failed))
        return self._ended("passed", self._night.reason)

    def _still_holds(self, night: Night) -> bool:
        """A verdict stands while its baseline does. A backfill therefore alters no later night."""
        if not (night.judged and self._is_there(night)):
            return False
        if night.baseline is None:
            return True
        if self._model.baseline == LAST_PASSED:
            return any(night.baseline.run == each.run for each in self._passed_before())
        return night.baseline == self._find_baseline()

    def _staleness(self, predictions: str, digests: Digests) -> str | None:
        for night in () if self._model.allow_identical else self._others:
            same = night.digests and night.digests.predictions == digests.predictions
            if same and night.status != "stale":
                return (
                    f"{predictions} has the same content as the predictions of {night.date}. "
                    "If that is to be expected, set allow_identical."
                )
        if (hours := self._model.max_age_hours) is not None:
            written = max(file.modified for file in files.files_at(predictions))
            if (age := (self._midnight.timestamp() - written) / 3600) > hours:
                return (
                    f"{predictions} was written {age:,.1f} hours before {self._night.date} began, "
                    f"and max_age_hours is {hours:g}."
                )
        return None

    def _score(self, predictions: str, digests: Digests) -> Run:
        """Evaluates, unless an earlier attempt did and only the gates or the baseline are new."""
        scored = [night for night in self._tries if digests.scores_like(night.digests)]
        if folder := next((night.run for night in scored[::-1] if self._is_there(night)), None):
            run = load_run(self._history.path(folder))
        else:
            self._tell(f"{self._model.name}: scoring {predictions}")
            folder = f"{self._night.attempt}/run"
            run = self._candidate.evaluate(predictions, self._history.path(folder))
        manifest, metrics = run.manifest, dict(run.metrics)
        if manifest.inputs["predictions"].digest != digests.predictions:
            raise InputError(f"{predictions} was still being written. Run this date again.")
        self._note(run=folder, metrics=metrics, headline=manifest.headline)
        self._warn(*caveats(manifest.departures, partial=manifest.partial))
        failed = (check for check in run.checks() if not check.passed)
        self._warn(*(f"{each.failed:,} of {each.examined:,} {each.problem}." for each in failed))
        twins = [night.date for night in self._others if night.metrics == metrics]
        if twins and not self._model.allow_identical:
            self._warn(f"Every metric is exactly that of {twins[-1]}. Are the predictions new?")
        return run

    def _judge(self, run: Run, digests: Digests) -> list[GateResult]:
        if baseline := self._find_baseline():
            folder = f"{self._night.attempt}/comparison"
            before = load_run(self._history.path(baseline.run))
            try:
                comparison = compare_runs(
                    before, run, self._history.path(folder), self._model.gates
                )
            except InputError as error:
                # Otherwise no night could pass again after a change of the truth or the settings.
                last = self._passed_before()[-1] if self._model.baseline == LAST_PASSED else None
                if not (last and last.digests and last.digests.protocol != digests.protocol):
                    raise
                self._warn(f"The baseline starts afresh, and regressions went unchecked. {error}")
            else:
                changes = dict(comparison.headline)
                self._note(baseline=baseline, comparison=folder, changes=changes)
                self._note(reason=comparison.verdict, leads=leads(comparison))
                return list(comparison.gates)
        self._note(reason="There is no baseline to compare with yet.")
        return judge_run(run, self._model.gates)

    def _find_baseline(self) -> Baseline | None:
        wanted, date = self._model.baseline, None
        if wanted == LAST_PASSED:
            if not (passed := self._passed_before()):
                return None
            folder, date = str(passed[-1].run), passed[-1].date
        elif isinstance(wanted, str):
            folder = wanted
        elif wanted == self._night.date:
            return None
        elif scored := [night.run for night in self._others if night.date == wanted and night.run]:
            folder, date = scored[0], wanted
        else:
            raise InputError(f"The baseline is the night of {wanted}, which has not been scored.")
        return Baseline(folder, load_run(self._history.path(folder)).manifest.run_id, date)

    def _passed_before(self) -> list[Night]:
        date = self._night.date
        return [night for night in self._others if night.date < date and night.status == "passed"]

    def _is_there(self, night: Night) -> bool:
        return night.run is not None and Staging(self._history.path(night.run)).finished

    def _note(self, **known: Any) -> None:
        self._night = replace(self._night, **known)

    def _warn(self, *warnings: str) -> None:
        self._note(warnings=[*self._night.warnings, *warnings])

    def _ended(self, status: Status, reason: str) -> Night:
        return replace(self._night, status=status, reason=reason)

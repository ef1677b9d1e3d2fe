"""One model's night: find the predictions, score them, compare, and apply the gates."""

import datetime
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from highbeam.pipelines.compare import compare_runs, judge_run
from highbeam.pipelines.expectations import drift_between
from highbeam.pipelines.nightly.baselines import Baselines, open_run
from highbeam.pipelines.nightly.candidates import Candidate, Inputs
from highbeam.pipelines.nightly.job_file import find_predictions
from highbeam.reports.history_report import leads, with_outcome
from highbeam.reports.terminal import caveats
from highbeam.schemas.errors import HighbeamError, InputError, QualityError
from highbeam.schemas.gates import GateResult
from highbeam.schemas.history import Digests, Night, Status, standing
from highbeam.schemas.nightly import LAST_PASSED
from highbeam.storage import files
from highbeam.storage.history import History
from highbeam.storage.runs import Run, load_run, replace_report

_MOST_CAUSES = 3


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
        self._baselines = Baselines(candidate, date, attempts, history)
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
            night = self._score_and_judge()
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
        displaced = night.run or not any(each.run for each in self._tries)
        if displaced or night.digests:  # That old predictions were cleared away is no news.
            for folder in filter(None, (night.run, night.comparison)):
                with suppress(
                    HighbeamError
                ):  # A page that was removed is no reason to lose a night.
                    replace_report(self._history.path(folder), partial(with_outcome, night, folder))
            self._history.record(night)
        if displaced:
            return night
        return replace(night, warnings=["The history keeps this date's earlier result."])

    def _score_and_judge(self) -> Night:
        try:
            predictions = find_predictions(self._model, self._night.date)
        except FileNotFoundError as wanted:
            reason = f"There are no predictions at {wanted}. Run this date again once they arrive."
            return self._ended("missing", reason)
        inputs = self._candidate.fingerprint(predictions)
        digests = self._candidate.digests(inputs)
        self._note(predictions=predictions, digests=digests)
        if self._overwrite:
            self._earlier = None
        earlier = self._earlier
        if earlier and self._still_holds(earlier, inputs, digests):
            self._tell(f"{self._model.name}: nothing has changed since this date was scored")
            return earlier
        if stale := self._staleness(predictions, digests):
            return self._ended("stale", stale)
        if not earlier or earlier.digests != digests or earlier.status in ("unfinished", "stale"):
            self._history.record(self._night)
            self._earlier = None
        gates = self._judge(self._score(predictions, inputs), inputs)
        self._note(gates=gates)
        drift = self._night.drift
        if drift and self._model.drift == "block":
            remedy = f"If that is intended, set baseline to {self._night.date}."
            return self._ended("blocked", f"The data has drifted: {'; '.join(drift)}. {remedy}")
        if failed := [f"{gate.subject}: {gate.reason}" for gate in gates if gate.failed]:
            causes = [f"A likely cause is drift: {each}." for each in drift[:_MOST_CAUSES]]
            return self._ended("failed", "\n".join([*failed, *causes]))
        return self._ended("passed", self._night.reason)

    def _still_holds(self, night: Night, inputs: Inputs, digests: Digests) -> bool:
        """A verdict stands while its inputs, its gates and its baseline do."""
        if not (night.judged and night.digests and night.digests.rules == digests.rules):
            return False
        if not self._stored_run(night.run, inputs):
            return False
        return night.baseline is None or self._baselines.still_serves(night.baseline)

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

    def _score(self, predictions: str, inputs: Inputs) -> Run:
        """Evaluates, unless an earlier attempt did and only the gates or the baseline are new."""
        for folder in () if self._overwrite else (night.run for night in reversed(self._tries)):
            if run := self._stored_run(folder, inputs):
                break
        else:
            self._tell(f"{self._model.name}: scoring {predictions}")
            folder = f"{self._night.attempt}/run"
            run = self._candidate.evaluate(
                predictions, inputs, self._history.path(folder), self._night.date
            )
        manifest, metrics = run.manifest, dict(run.metrics)
        self._note(run=folder, metrics=metrics, headline=manifest.headline)
        self._warn(*caveats(manifest.departures, partial=manifest.partial))
        failed = (check for check in run.checks() if not check.passed)
        self._warn(*(f"{each.failed:,} of {each.examined:,} {each.problem}." for each in failed))
        twins = [night.date for night in self._others if night.metrics == metrics]
        if twins and not self._model.allow_identical:
            self._warn(f"Every metric is exactly that of {twins[-1]}. Are the predictions new?")
        return run

    def _stored_run(self, folder: str | None, inputs: Inputs) -> Run | None:
        """The run in `folder`, if scoring `inputs` would only repeat it."""
        run, candidate = open_run(self._history, folder), self._candidate
        same = run and candidate.same_outputs(run, inputs) and candidate.same_protocol(run, inputs)
        return run if run and same and candidate.same_suites(run) else None

    def _judge(self, run: Run, inputs: Inputs) -> list[GateResult]:
        gates, attempt = self._model.gates, self._night.attempt
        if (baseline := self._baselines.find()) is None:
            self._note(reason="There is no baseline to compare with yet.")
            return judge_run(run, gates)
        self._note_drift(load_run(self._history.path(baseline.run)), run)
        try:
            baseline = self._baselines.on_equal_terms(baseline, run, inputs, f"{attempt}/baseline")
        except InputError as error:
            regressions_count = any(gate.max_regression is not None for gate in gates)
            if regressions_count or self._model.baseline != LAST_PASSED:
                raise InputError(
                    f"{error}\nTo start afresh from this night, set baseline to {self._night.date}."
                ) from None
            self._note(reason="No gate needs the baseline, which could not be compared.")
            self._warn(str(error))
            return judge_run(run, gates)
        if baseline.rescored:
            self._warn(
                f"The truth, split or settings have changed, so the baseline of {baseline.date} "
                "was scored again."
            )
        before = load_run(self._history.path(baseline.rescored or baseline.run))
        folder = f"{attempt}/comparison"
        comparison = compare_runs(before, run, self._history.path(folder), gates)
        self._note(baseline=baseline, comparison=folder, changes=dict(comparison.headline))
        self._note(reason=comparison.verdict, leads=leads(comparison))
        return list(comparison.gates)

    def _note_drift(self, baseline: Run, run: Run) -> None:
        """Against the baseline as it was. Scored again on today's truth, it would hide a change."""
        if self._model.drift == "ignore":
            return
        if (drift := drift_between(baseline, run)) is None:
            unjudged = "The baseline has no profile to compare with, so drift was not looked for."
            if self._model.drift == "block":
                raise InputError(f"{unjudged} Set drift to warn until a night has passed.")
            self._warn(unjudged)
        else:
            self._note(drift=drift)
            self._warn(*(f"Drift: {each}." for each in drift))

    def _note(self, **known: Any) -> None:
        self._night = replace(self._night, **known)

    def _warn(self, *warnings: str) -> None:
        self._note(warnings=[*self._night.warnings, *warnings])

    def _ended(self, status: Status, reason: str) -> Night:
        return replace(self._night, status=status, reason=reason)

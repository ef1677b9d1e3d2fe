"""One model's night: find the predictions, score them, compare, and apply the gates."""

import datetime
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from highbeam.pipelines.compare import compare_runs
from highbeam.pipelines.compare.judging import judge_run, named_mistakes
from highbeam.pipelines.expectations import drift_between
from highbeam.pipelines.nightly.baselines import Baselines, open_run
from highbeam.pipelines.nightly.best_nights import hold_to_best
from highbeam.pipelines.nightly.candidates import Candidate, Inputs
from highbeam.pipelines.nightly.job_file import find_predictions
from highbeam.reports.history_report import leads, with_outcome
from highbeam.reports.terminal import caveats
from highbeam.schemas.display import sentence
from highbeam.schemas.errors import HighbeamError, InputError, QualityError
from highbeam.schemas.history import Baseline, Digests, Night, Status, standing
from highbeam.schemas.nightly import AUTOMATIC, Model
from highbeam.storage import files
from highbeam.storage.history import History
from highbeam.storage.runs import Run, load_run, replace_report

_MOST_CAUSES = 3
_KEPT = "The history keeps this date's earlier result."


def unattempted(model: Model, date: datetime.date, history: History, reason: str) -> Night:
    """The night of a model whose benchmark cannot be loaded. It displaces no scored night."""
    night = Night(
        model=model.name,
        date=date,
        benchmark=str(model.benchmark),
        attempt=history.new_attempt(model.name, date),
        status="crashed",
        reason=reason,
    )
    if any(each.date == date and each.run for each in history.attempts(model.name)):
        return replace(night, warnings=[_KEPT])
    history.record(night)
    return night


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
        self._baselines = Baselines(candidate, date, history)
        self._is_baseline = False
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
        # A scored night whose predictions have since been cleared away needs no new entry.
        if displaced or night.digests:
            for folder in filter(None, (night.run, night.comparison)):
                # A page that was removed is no reason to lose a night.
                with suppress(HighbeamError):
                    replace_report(self._history.path(folder), partial(with_outcome, night, folder))
            self._history.record(night)
        if displaced:
            return night
        return replace(night, warnings=[_KEPT])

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
        if earlier and self._still_holds(earlier, inputs):
            self._tell(f"{self._model.name}: nothing has changed since this date was scored")
            return earlier
        if stale := self._staleness(predictions, digests):
            return self._ended("stale", stale)
        if not earlier or earlier.digests != digests or earlier.status in ("unfinished", "stale"):
            self._history.record(self._night)
            self._earlier = None
        run = self._score(predictions, inputs)
        self._judge(run, inputs)
        return self._concluded(run)

    def _concluded(self, run: Run) -> Night:
        """The status of a night whose gates have been judged."""
        gates, drift = self._night.gates, self._night.drift
        if drift and self._model.drift == "block":
            remedy = f"If that is intended, set baseline to {self._night.date}."
            return self._ended("blocked", f"The data has drifted: {'; '.join(drift)}. {remedy}")
        if failed := [f"{gate.subject}: {gate.reason}" for gate in gates if gate.failed]:
            causes = [f"A likely cause is drift: {each}." for each in drift[:_MOST_CAUSES]]
            return self._ended("failed", "\n".join([*failed, *causes]))
        if mistakes := named_mistakes(run):
            return self._ended("blocked", f"This night cannot be a baseline: it has {mistakes}.")
        if isinstance(self._model.baseline, datetime.date):
            self._note(accepted=self._model.baseline)
        if self._is_baseline:
            return self._ended("baseline", "It is not compared, since it is the baseline itself.")
        return self._ended("passed" if gates else "ungated", self._night.reason)

    def _still_holds(self, night: Night, inputs: Inputs) -> bool:
        """A verdict stands while its inputs, its gates and its baseline do."""
        if not (night.judged and self._candidate.same_rules(night)):
            return False
        run = self._stored_run(night.run, inputs)
        return run is not None and self._baselines.still_serve(night.baselines, run)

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
        self._warn(*caveats(manifest.unofficial_settings, partial=manifest.partial))
        failed = (check for check in run.checks() if not check.passed)
        self._warn(*(sentence(each.statement) for each in failed))
        twins = [night.date for night in self._others if night.metrics == metrics]
        if twins and not self._model.allow_identical:
            self._warn(f"Every metric is exactly that of {twins[-1]}. Are the predictions new?")
        return run

    def _stored_run(self, folder: str | None, inputs: Inputs) -> Run | None:
        """The run in `folder`, if scoring `inputs` would only repeat it."""
        run, candidate = open_run(self._history, folder), self._candidate
        same = run and candidate.same_outputs(run, inputs) and candidate.same_protocol(run, inputs)
        return run if run and same and candidate.same_suites(run) else None

    def _judge(self, run: Run, inputs: Inputs) -> None:
        gates = self._model.gates
        try:
            if baselines := self._baselines.find(run):
                self._note_drift(load_run(self._history.path(baselines[0].run)), run)
                self._compare(run, self._on_equal_terms(baselines, run, inputs))
            else:
                self._is_baseline = True
                self._note(gates=judge_run(run, gates))
        except InputError:
            self._note(gates=judge_run(run, gates, uncompared=True))
            raise

    def _on_equal_terms(
        self, baselines: list[Baseline], run: Run, inputs: Inputs
    ) -> list[Baseline]:
        """The baselines on tonight's truth. None are left if that fails, and no gate needs one."""
        attempt, daily = self._night.attempt, self._candidate.has_daily_truth
        folders = [f"{attempt}/baseline", *(f"{attempt}/baseline-{b.date}" for b in baselines[1:])]
        try:
            return [
                self._baselines.on_equal_terms(baseline, run, inputs, folder)
                for baseline, folder in zip(baselines, folders, strict=True)
            ]
        except InputError as error:
            regressions_count = any(gate.max_regression is not None for gate in self._model.gates)
            if regressions_count or self._model.baseline not in AUTOMATIC:
                remedy = (
                    "To compare on the same night's drives, set baseline to {model: NAME}."
                    if daily
                    else f"To start afresh from this night, set baseline to {self._night.date}."
                )
                raise InputError(f"{error}\n{remedy}") from None
            if not daily:
                self._warn(str(error))
            return []

    def _compare(self, run: Run, baselines: list[Baseline]) -> None:
        gates, folder = self._model.gates, f"{self._night.attempt}/comparison"
        if not baselines:
            reason = "No gate needs the baseline, which could not be compared."
            self._note(reason=reason, gates=judge_run(run, gates))
            return
        for baseline in (each for each in baselines if each.rescored):
            self._warn(
                f"The truth, split or settings have changed, so the baseline of {baseline.date} "
                "was scored again."
            )
        runs = {each: load_run(self._history.path(each.rescored or each.run)) for each in baselines}
        best = hold_to_best(gates, runs, run)
        comparison = compare_runs(
            runs[best.shown], run, self._history.path(folder), gates, elsewhere=best.elsewhere
        )
        self._note(
            baseline=best.shown,
            other_baselines=[each for each in baselines if each != best.shown],
            behind=best.behind,
            comparison=folder,
            changes=dict(comparison.headline),
            reason=comparison.verdict,
            leads=leads(comparison),
            gates=list(comparison.gates),
        )

    def _note_drift(self, baseline: Run, run: Run) -> None:
        """Takes the baseline as it was stored, since scoring it again would hide new truth."""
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

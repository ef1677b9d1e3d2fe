"""Stages that fill a folder: they end by publishing it, or by leaving word of why they did not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from highbeam.driver.stage import Carried, Stage, run_here
from highbeam.schemas.errors import InputError
from highbeam.schemas.outcome import OUTCOME, Outcome
from highbeam.storage import documents, progress
from highbeam.storage.staging import Staging


@dataclass(frozen=True)
class Workflow:
    """`publish` takes the last stage's result. It returns None, or why it published nothing."""

    staging: Staging
    stages: Sequence[Stage]
    publish: Callable[[Carried], Outcome | None]

    def conclude(self, last: Carried) -> Outcome:
        """The outcome is empty if the result was published."""
        staging = self.staging
        staging.recover()
        if staging.published:  # This is a replay, which may have staged files again.
            staging.discard()
            return Outcome()
        try:
            last.result()
            outcome = self.publish(last)
        except InputError as error:
            outcome = Outcome(unreadable=str(error))
        staging.recover()  # Files that went missing may have been published by another attempt.
        if outcome is None or staging.published:
            return Outcome()
        documents.write(staging.private(OUTCOME), outcome)
        return outcome

    def run_here(self) -> Outcome:
        """Runs the stages in this thread, without Beam, and concludes."""
        return self.conclude(run_here(self.stages))


def do_task(stage: Stage, staging: Staging, task: Carried) -> Carried:
    """Records the progress too. It is kept here so that a local worker need not import Beam."""
    result = stage.do(task)
    progress.task_done(staging, stage.name, task.index)
    return result

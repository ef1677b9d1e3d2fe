"""The second pass: each class decides something from all its records, and each shard applies it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from highbeam.schemas import run
from highbeam.schemas.benchmark import SecondPass
from highbeam.storage import files
from highbeam.transforms.combining import files_by_class, scan_class
from highbeam.transforms.elements import ClassFiles, Decision, MatchedRun, ShardFiles, add_seconds
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.steps import Outputs, Spread, Step


class ReviseRecords(beam.PTransform):
    """From `MatchedRun` to `MatchedRun`: stages the final records.

    The first ones are left as they are, so that a step which is retried reads the same.
    """

    def __init__(self, evaluation: Evaluation, second_pass: SecondPass[Any]) -> None:
        super().__init__("Revise records")
        self._given = evaluation, second_pass

    def expand(self, matched: beam.PCollection) -> Any:
        classes: Outputs = matched | Spread("spread classes", files_by_class, ClassFiles)
        decided = classes.then(Step("decide", partial(_decide, *self._given), Decision))
        decisions = beam.pvalue.AsList(decided.main)
        revised = (
            decided._replace(main=matched)
            .then(Spread("spread shards", _files_by_shard, ShardFiles))
            .then(Step("revise", partial(_revise, *self._given), ShardFiles, decisions=decisions))
        )
        done = beam.pvalue.AsList(revised.main)
        return revised._replace(main=matched).then(
            Step("await revisions", _await, MatchedRun, decisions=decisions, revised=done)
        )


def _decide(
    evaluation: Evaluation, second_pass: SecondPass[Any], of_class: ClassFiles
) -> Iterator[Decision]:
    name, settings = of_class.class_name, evaluation.job.settings
    records = scan_class(name, map(evaluation.first_records, of_class.rows))
    yield Decision(name, second_pass.decide(name, records, evaluation.samples(), settings))


def _files_by_shard(matched: MatchedRun) -> list[ShardFiles]:
    classes = files_by_class(matched)
    return [
        ShardFiles(
            {
                each.class_name: name
                for each in classes
                if (name := run.records_file(each.class_name, shard)) in each.rows
            }
        )
        for shard in range(matched.totals.shards)
    ]


def _revise(
    evaluation: Evaluation,
    second_pass: SecondPass[Any],
    shard: ShardFiles,
    decisions: list[Decision],
) -> Iterator[ShardFiles]:
    decided = {each.class_name: each.value for each in decisions}
    if shard.names.keys() - decided.keys():  # A class met an unreadable input.
        return
    for class_name, name in shard.names.items():
        first = scan_class(class_name, [evaluation.first_records(name)]).collect()
        final = second_pass.revise(first, decided[class_name], evaluation.job.settings)
        files.write(evaluation.staging.staged(name), final.drop("class"))
    yield ShardFiles(shard.names)


def _await(
    matched: MatchedRun, decisions: list[Decision], revised: list[ShardFiles]
) -> Iterator[MatchedRun]:
    if len(revised) == matched.totals.shards:  # Otherwise a shard met an unreadable input.
        spent = add_seconds(*(each.seconds for each in (*decisions, *revised)))
        yield replace(matched, seconds=spent)

"""The second pass: each class decides something from all its records, and each shard applies it.

The first records are left as they are, so that a task which is retried reads the same.
"""

from collections import defaultdict
from typing import Any, NamedTuple, cast

from highbeam.driver.combining import ClassFiles
from highbeam.driver.evaluation import Evaluation, MatchedRun
from highbeam.schemas.abilities import SecondPass


class Decided(NamedTuple):
    matched: MatchedRun
    decisions: dict[str, Any]


class Revision(NamedTuple):
    class_name: str
    file: str
    decision: Any


def decide(evaluation: Evaluation, of_class: ClassFiles) -> tuple[str, Any]:
    name, benchmark = of_class.name, cast(SecondPass, evaluation.benchmark)
    records = evaluation.scan_class(name, map(evaluation.first_records, of_class.rows))
    return name, benchmark.decide(name, records, evaluation.samples())


def with_decisions(matched: MatchedRun, decisions: list[tuple[str, Any]]) -> Decided:
    return Decided(matched, dict(decisions))


def files_by_shard(decided: Decided) -> list[list[Revision]]:
    shards = defaultdict[str, list[Revision]](list)
    for name, decision in decided.decisions.items():
        for file in decided.matched.records[name]:
            shards[file.rpartition("/")[2]].append(Revision(name, file, decision))
    return list(shards.values())


def revise(evaluation: Evaluation, shard: list[Revision]) -> None:
    for name, file, decision in shard:
        first = evaluation.scan_class(name, [evaluation.first_records(file)]).collect()
        final = cast(SecondPass, evaluation.benchmark).revise(first, decision)
        evaluation.store.write(file, final.drop("class"))


def without_decisions(decided: Decided, _: list[None]) -> MatchedRun:
    return decided.matched

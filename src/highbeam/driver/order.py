"""The order of the stages, for every benchmark and every engine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from highbeam.driver import combining, matching, revising
from highbeam.driver.evaluation import Evaluation, RunPlan
from highbeam.driver.planning import planning_stages
from highbeam.driver.stage import Stage
from highbeam.schemas.abilities import SecondPass
from highbeam.schemas.planning import Pending, after, together
from highbeam.schemas.run import Fingerprint

Fingerprinting = Callable[[], Pending[dict[str, Fingerprint]]]


def evaluation_stages(evaluation: Evaluation, fingerprint: Fingerprinting = dict) -> list[Stage]:
    """From nothing to a `ScoredRun`. `fingerprint` digests the inputs, by default none."""
    rounds = max(1, evaluation.benchmark.planning_rounds)
    if evaluation.job.cache:  # The digests then take a round of their own.
        rounds += 1
    return [
        *planning_stages(partial(_plan, evaluation, fingerprint), rounds),
        Stage(
            "match shards",
            split=matching.list_shards,
            work=partial(matching.match_shard, evaluation),
            gather=partial(matching.add_up, evaluation),
        ),
        *scoring_stages(evaluation),
    ]


def scoring_stages(evaluation: Evaluation) -> list[Stage]:
    """From a `MatchedRun`, whose records are in the store, to a `ScoredRun`."""
    second_pass = [
        Stage(
            "decide",
            split=combining.files_by_class,
            work=partial(revising.decide, evaluation),
            gather=revising.with_decisions,
        ),
        Stage(
            "revise",
            split=revising.files_by_shard,
            work=partial(revising.revise, evaluation),
            gather=revising.without_decisions,
        ),
    ]
    return [
        *(second_pass if isinstance(evaluation.benchmark, SecondPass) else ()),
        Stage(
            "combine classes",
            split=combining.files_by_class,
            work=partial(combining.combine, evaluation),
            gather=partial(combining.finish, evaluation),
        ),
    ]


def _plan(evaluation: Evaluation, fingerprint: Fingerprinting) -> Pending[RunPlan]:
    benchmark, job = evaluation.benchmark, evaluation.job
    if not job.cache:
        return together(benchmark.plan(job), fingerprint(), then=RunPlan)

    def with_cache(inputs: dict[str, Fingerprint]) -> Pending[RunPlan]:
        """The cache knows the truth by its digest, which must therefore come first."""
        cache = replace(job.cache, truth=inputs["truth"].digest)
        return together(benchmark.plan(replace(job, cache=cache)), inputs, then=RunPlan)

    return after(fingerprint(), with_cache)

"""The runs of a study, each as a route table: opened if finished, and otherwise scored."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from highbeam.protocols.bench2drive import Bench2Drive
from highbeam.protocols.bench2drive.reading import inputs
from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.protocols.bench2drive.study.documents import StudyFile
from highbeam.reports.terminal import caveats
from highbeam.schemas import run
from highbeam.schemas.benchmark import Job, Totals
from highbeam.schemas.checks import Finding, state_failure
from highbeam.schemas.display import Notice, sentence
from highbeam.schemas.errors import InputError, QualityError
from highbeam.storage import files
from highbeam.storage.runs import load_run


class DrivenRoutes(NamedTuple):
    path: str
    routes: pl.DataFrame
    warnings: list[Notice]
    caveats: list[str]


def load_scored(name: str, path: str, plan: StudyFile) -> DrivenRoutes:
    """The run folder or the results at `path`. Errors and warnings begin with `name`."""
    try:
        is_run = files.is_file(files.join(path, run.MANIFEST))
        scored = _open_run(path) if is_run else _score_results(path, plan)
    except (InputError, QualityError) as error:
        raise type(error)(f"{name}: {error}") from None
    return scored._replace(
        warnings=[replace(each, text=f"{name}: {each.text}") for each in scored.warnings]
    )


def _open_run(path: str) -> DrivenRoutes:
    finished = load_run(path)
    manifest = finished.manifest
    if manifest.benchmark != Bench2Drive.name:
        raise InputError(f"{path} is a run of {manifest.benchmark}, and a study takes bench2drive.")
    settings = Bench2DriveSettings.parse(manifest.settings, f"The settings of {path}")
    totals = Totals(finished.samples(), facts=manifest.facts)
    warnings = [
        Notice(sentence(each.statement), each.examples, each.remedy)
        for each in finished.checks()
        if not each.passed
    ]
    return DrivenRoutes(
        path,
        Bench2Drive(settings).route_table(finished.matches(), totals),
        warnings,
        caveats(manifest.departures, partial=manifest.partial),
    )


def _score_results(path: str, plan: StudyFile) -> DrivenRoutes:
    """The benchmark's own steps and checks, in this process. A study has no use for the traces."""
    benchmark, settings = Bench2Drive(plan.settings), plan.settings
    job = Job(plan.truth, path, None, settings, scratch="", shards=1)
    planned = inputs.plan(job)
    failed = [each for each in planned.findings if each.failed]
    for blocking in (_notice(each) for each in failed if each.blocks):
        raise QualityError(f"{blocking.text} {'; '.join(blocking.details)}. {blocking.remedy}")
    batch = benchmark.read(job, planned.shards[0]._replace(traces=None))
    totals = Totals(batch.samples, facts=planned.facts)
    return DrivenRoutes(
        path,
        benchmark.route_table(benchmark.match(batch), totals),
        [_notice(each) for each in failed],
        caveats(settings.departures(), partial=planned.partial),
    )


def _notice(finding: Finding) -> Notice:
    text = sentence(state_failure(finding.failed, finding.examined, finding.check.problem))
    return Notice(text, finding.examples, finding.check.remedy)

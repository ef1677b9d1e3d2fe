"""A robustness study: every model's runs against its clean one. It needs no engine."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from textwrap import shorten

import polars as pl

from highbeam.protocols.bench2drive.scores import summarise_routes
from highbeam.protocols.bench2drive.study import robustness
from highbeam.protocols.bench2drive.study.documents import (
    CLEAN,
    FORMAT_VERSION,
    MANIFEST,
    ROUTES,
    Study,
    StudyFile,
    Trial,
)
from highbeam.protocols.bench2drive.study.reading import read_study
from highbeam.protocols.bench2drive.study.report import render_study
from highbeam.protocols.bench2drive.study.runs import DrivenRoutes, load_scored
from highbeam.schemas import run
from highbeam.schemas.display import Notice
from highbeam.schemas.errors import InputError, suggest
from highbeam.storage import files
from highbeam.storage.staging import Staging

_LATENCY = re.compile(r"latency[ _-]?([0-9]{1,9}(?:\.[0-9]+)?) ?ms", re.IGNORECASE)


def run_study(path: str, output: str, *, overwrite: bool = False) -> Study:
    """Carries out the study in the file `path`, and writes it to the folder `output`."""
    plan = read_study(path)
    conditions = dict.fromkeys(name for runs in plan.models.values() for name in runs)
    if name := min(plan.latency_ms.keys() - conditions, default=None):
        raise InputError(
            f"{path}: latency_ms names no condition {name!r}. {suggest(name, conditions)}"
        )
    if Staging(output).finished:
        raise InputError(f"{output} holds a run. Give the study a folder of its own.")
    staging = Staging(output, MANIFEST)
    with staging.claim(overwrite=overwrite):
        try:
            study, routes = _carry_out(plan, staging.run_id)
            files.write(staging.staged(ROUTES), routes)
            files.write(staging.staged(run.REPORT), render_study(study, routes))
            staging.publish(study)
        finally:
            staging.discard()
    return study


def _carry_out(plan: StudyFile, run_id: str) -> tuple[Study, pl.DataFrame]:
    judged, warnings, caveats = [], list[Notice](), defaultdict[str, list[str]](list)
    for model, paths in plan.models.items():
        runs = {name: load_scored(f"{model}, {name}", path, plan) for name, path in paths.items()}
        warnings += _warnings(model, runs)
        for condition, scored in runs.items():
            judged.append(_judge(model, condition, runs, plan))
            for caveat in scored.caveats:
                caveats[caveat].append(f"{model}, {condition}")
    warnings += [
        Notice(text, names if len(names) < len(judged) else ()) for text, names in caveats.items()
    ]
    outcomes, paired = zip(*judged, strict=True)
    names = [ROUTES, run.REPORT]
    study = Study(
        FORMAT_VERSION, run_id, plan.replicates, plan.seed, list(outcomes), warnings, names
    )
    return study, pl.concat(paired)


def _judge(
    model: str, condition: str, runs: Mapping[str, DrivenRoutes], plan: StudyFile
) -> tuple[Trial, pl.DataFrame]:
    """The outcome, and its routes paired with the clean ones, of which there may be none."""
    routes = runs[condition].routes
    paired = robustness.pair_with_clean(
        runs[CLEAN].routes if CLEAN in runs else routes.clear(), routes
    )
    kept = robustness.retention(paired, plan.replicates, plan.seed)
    metrics, named = summarise_routes(routes), _LATENCY.fullmatch(condition)
    implied_ms = 0.0 if condition == CLEAN else float(named[1]) if named else None
    outcome = Trial(
        model=model,
        condition=condition,
        path=runs[condition].path,
        latency_ms=plan.latency_ms.get(condition, implied_ms),
        routes=routes.height,
        routes_scored=int(metrics["routes_scored"] or 0),
        driving_score=robustness.driving_score(routes, plan.replicates, plan.seed),
        success_rate=metrics["success_rate"] or 0.0,
        routes_paired=paired.height,
        retention=kept,
        relative_degradation=robustness.relative_degradation(kept),
        routes_broken=int((paired["change"] == "broke").sum()),
        routes_mended=int((paired["change"] == "mended").sum()),
    )
    labelled = paired.select(
        pl.lit(model).alias("model"), pl.lit(condition).alias("condition"), pl.all()
    )
    return outcome, labelled.clear() if condition == CLEAN else labelled


def _warnings(model: str, runs: Mapping[str, DrivenRoutes]) -> Iterator[Notice]:
    if (clean := runs.get(CLEAN)) is None:
        yield Notice(
            f"{model} has no clean run, so it has no retention or degradation.",
            remedy=f"List its unperturbed run as the condition {CLEAN!r}.",
            tone="bad",
        )
    elif not clean.routes["driving_score"].sum():
        yield Notice(f"{model} scores 0 when clean, so its retention is undefined.", tone="bad")
    for condition, scored in runs.items():
        if clean is not None and condition != CLEAN:
            yield from _mismatch(f"{model}, {condition}", clean, scored)
        yield from scored.warnings


def _mismatch(name: str, clean: DrivenRoutes, perturbed: DrivenRoutes) -> Iterator[Notice]:
    if clean.path == perturbed.path:
        yield Notice(f"{name}: it has the same path as the clean run.", [clean.path])
    before, after = (
        set(each.routes.drop_nulls("driving_score_present")["sample"])
        for each in (clean, perturbed)
    )
    details = [
        f"{len(only):,} driven only {side}: {shorten(', '.join(sorted(only)), 80)}"
        for side, only in {"when clean": before - after, "when perturbed": after - before}.items()
        if only
    ]
    if not robustness.same_routes(clean.routes, perturbed.routes):
        yield Notice(
            f"{name}: it was scored on different routes than the clean run.",
            details,
            "Retention is over the routes in both, and is not the ratio of the two Driving Scores.",
            "bad",
        )
    elif details:
        yield Notice(
            f"{name}: it drove different routes than the clean run.",
            details,
            "A missing route scores 0, and that enters the retention. Run those routes again.",
        )

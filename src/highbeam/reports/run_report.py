"""The report of one run."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from highbeam.reports.html import render_page
from highbeam.reports.terminal import caveats
from highbeam.schemas.benchmark import Benchmark, Count, Scores
from highbeam.schemas.checks import Verdict
from highbeam.schemas.display import (
    Cell,
    Figure,
    Notice,
    Page,
    Section,
    Table,
    Tone,
    abridged,
    counted,
    sentence,
)
from highbeam.schemas.run import Manifest


def render_run(
    benchmark: Benchmark[Any], manifest: Manifest, scores: Scores, verdicts: Sequence[Verdict]
) -> bytes:
    """`report.html`: whether the figures can be trusted, the figures, and where they come from."""
    notices = [
        *map(Notice, caveats(manifest.unofficial_settings, partial=manifest.partial)),
        *(_notice(verdict) for verdict in verdicts if not verdict.passed),
    ]
    split = f", split {manifest.split.rpartition('/')[2]}" if manifest.split else ""
    samples = counted(manifest.samples, "sample")
    title = benchmark.title
    named, scored = f"{title}. " if manifest.name else "", ", ".join(_predictions(manifest))
    metrics = Table(
        "All metrics", ["metric", "value"], list(scores.metrics.items()), 6, folded=True
    )
    return render_page(
        Page(
            title=manifest.name or title,
            subtitle=f"{named}{scored}: {samples}{split}. Scored on {manifest.created[:10]}.",
            verdict=_verdict(manifest, verdicts),
            tone="warning" if notices else "good",
            notices=notices,
            figures=[
                Figure(label, scores.metrics[name]) for label, name in scores.headline.items()
            ],
            sections=[
                Section("Results", [*scores.tables, metrics]),
                *scores.sections,
                Section("Filter funnel", _funnel(manifest)),
                Section("Checks", [_checks(verdicts)]),
                Section("Settings and inputs", _provenance(manifest)),
            ],
        )
    )


def _predictions(manifest: Manifest) -> list[str]:
    found = manifest.inputs.get("predictions")
    return [path.rpartition("/")[2] for path in found.paths[:3]] if found else [manifest.benchmark]


def _verdict(manifest: Manifest, verdicts: Sequence[Verdict]) -> str:
    if manifest.unofficial_settings or manifest.partial:
        protocol = "Not an official result." if manifest.official else "A partial result."
    elif manifest.official:
        protocol = "Scored by the official protocol."
    else:
        protocol = f"Scored by {'your' if manifest.departures else 'the default'} settings."
    if warned := sum(not verdict.passed for verdict in verdicts):
        return f"{protocol} {warned} of {len(verdicts)} checks raised a warning."
    return f"{protocol} All {len(verdicts)} checks passed."


def _notice(verdict: Verdict) -> Notice:
    return Notice(sentence(verdict.statement), verdict.examples, verdict.remedy, _tone(verdict))


def _tone(verdict: Verdict) -> Tone:
    if verdict.passed:
        return "neutral"
    return "bad" if verdict.blocks else "warning"


def _funnel(manifest: Manifest) -> list[Table]:
    def row(before: Count, after: Count) -> list[Cell]:
        labels, predictions = after.labels - before.labels, after.predictions - before.predictions
        step = after.step.replace("_", " ")
        return [step, after.labels, labels or None, after.predictions, predictions or None]

    tables = []
    if counts := manifest.counts:
        columns = ["after step", "labels", "change", "predictions", "change"]
        rows = [row(*pair) for pair in pairwise([counts[0], *counts])]
        tables.append(Table("Objects left after each step", columns, rows))
    if manifest.tallies:
        tallies = list(manifest.tallies.items())
        tables.append(Table("Other counts", ["what", "count"], tallies, folded=True))
    return tables


def _checks(verdicts: Sequence[Verdict]) -> Table:
    ordered = sorted(verdicts, key=lambda each: (each.passed, each.suite))
    return Table(
        "Checks",
        ["check", "outcome", "severity", "examined", "found", "allowed", "looks for cases where"],
        [
            [
                each.name,
                "passed" if each.passed else "failed",
                each.severity,
                each.examined,
                each.failed,
                each.allowed,
                each.problem,
            ]
            for each in ordered
        ],
        note="An error blocks the result. A warning does not.",
        tones=[_tone(each) for each in ordered],
    )


def _provenance(manifest: Manifest) -> list[Table]:
    settings = Table(
        "Settings",
        ["setting", "value"],
        [
            [name, json.dumps(value, ensure_ascii=False)]
            for name, value in manifest.settings.items()
        ],
        note="Those that depart from the official protocol are marked."
        if manifest.unofficial_settings
        else "",
        tones=[
            "warning" if name in manifest.unofficial_settings else "neutral"
            for name in manifest.settings
        ],
    )
    inputs = Table(
        "Inputs",
        ["role", "path", "files", "bytes", "digest"],
        [
            [role, abridged(found.paths), found.files, found.bytes, found.digest]
            for role, found in manifest.inputs.items()
        ],
        note=f"Made {manifest.created} by highbeam {manifest.highbeam_version}.",
    )
    return [settings, inputs]

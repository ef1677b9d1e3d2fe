"""The report of one run."""

from collections.abc import Sequence
from html import escape

from highbeam.reports.terminal import format_failures
from highbeam.schemas.benchmark import Scores
from highbeam.schemas.checks import Verdict
from highbeam.schemas.run import Manifest


def render_run(
    title: str, manifest: Manifest, scores: Scores, verdicts: Sequence[Verdict]
) -> bytes:
    """`report.html`."""
    text = escape(f"{format_failures(verdicts)}\n\n{manifest.summary}")
    return f"<!doctype html><meta charset=utf-8><h1>{escape(title)}</h1><pre>{text}</pre>".encode()

"""`highbeam export` for a paper: the charts of runs as figures, and their tables as CSV.

A run stores its match records and not its curves, so both are made again from those.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count
from warnings import catch_warnings

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.completing import with_diagnosis
from highbeam.detection.report.slices import slice_charts
from highbeam.pipelines.compare.comparable import require_comparable
from highbeam.pipelines.compare.judging import figures_of, named_mistakes
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.spreadsheets import table_csv
from highbeam.reports.terminal import caveats, headline_table
from highbeam.schemas.benchmark import Scores, Totals
from highbeam.schemas.display import Cell, Chart, Section, Table
from highbeam.schemas.errors import InputError
from highbeam.schemas.slices import DIAGNOSIS
from highbeam.storage import files
from highbeam.storage.runs import Run, distinct_names
from highbeam.storage.staging import Staging

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Export:
    """`figures.json` or `tables.json`."""

    run_id: str
    runs: list[str]
    files: list[str]
    warnings: list[str]


def export_figures(runs: Sequence[Run], output: str, *, overwrite: bool) -> Export:
    """Overlaid curves invite a comparison, so the runs must allow one."""
    from highbeam.reports.figures import draw_figure

    for run in runs[1:]:
        require_comparable(runs[0], run)
    named = _named(runs)
    with _exporting(named, Staging(output, "figures.json"), overwrite=overwrite) as (export, write):
        charts: dict[str, dict[str, Chart]] = {}
        for name, run in named.items():
            for title, chart in _charts(run):
                charts.setdefault(title, {})[name] = chart
        with catch_warnings(record=True, action="always") as caught:
            for title, by_run in charts.items():
                for ending, content in draw_figure(by_run, list(named), export.warnings).items():
                    write(title, ending, content)
        if any("missing from font" in str(each.message) for each in caught):
            export.warnings.append(
                "The font lacks some letters of the names, which the PDFs show as boxes. "
                "Set font.family in a matplotlibrc file."
            )
    return export


def export_tables(runs: Sequence[Run], output: str, *, overwrite: bool) -> Export:
    """Tables of the same title and columns go into one file, with the run in the first column."""
    named = _named(runs)
    with _exporting(named, Staging(output, "tables.json"), overwrite=overwrite) as (export, write):
        stacked: dict[tuple[str, ...], list[Sequence[Cell]]] = {}
        for name, run in named.items():
            for table in _tables(run):
                rows = stacked.setdefault((table.title, table.note, "run", *table.columns), [])
                rows += ([name, *row] for row in table.rows)
        notes: list[list[Cell]] = [[None, each] for each in export.warnings]
        for (title, note, *columns), rows in stacked.items():
            file = write(title, "csv", table_csv(Table(title, columns, rows)))
            notes += [[file, note]] if note else []
        write("notes", "csv", table_csv(Table("", ["file", "note"], notes)))
    return export


def _named(runs: Sequence[Run]) -> dict[str, Run]:
    if len({run.path for run in runs}) < len(runs):
        raise InputError("Give each run once.")
    names = zip(distinct_names(runs), runs, strict=True)
    return {f"{name} (partial)" if run.manifest.partial else name: run for name, run in names}


@contextmanager
def _exporting(
    named: Mapping[str, Run], staging: Staging, *, overwrite: bool
) -> Iterator[tuple[Export, Callable[[str, str, bytes], str]]]:
    """Gives a function that writes a file by its title and ending, and returns its name."""
    export = Export(staging.run_id, [run.path for run in named.values()], [], _warnings(named))

    def write(title: str, ending: str, content: bytes) -> str:
        export.files.append(name := _free_name(title, ending, export.files))
        files.write(staging.staged(name), content)
        return name

    with staging.claim(overwrite=overwrite):
        try:
            yield export, write
            staging.publish(export)
        finally:
            staging.discard()


def _charts(run: Run) -> Iterator[tuple[str, Chart]]:
    of_slices = slice_charts(figures_of(run).drop_nulls("slice"), run.manifest.headline)
    for section in (*_scores(run).sections, Section("Slices", list(of_slices))):
        for item in section.items:
            if isinstance(item, Chart) and item.series:
                yield f"{section.title}: {item.title}", item


def _tables(run: Run) -> Iterator[Table]:
    yield Table("Metrics", ["metric", "value"], list(run.metrics.items()))
    if (slices := figures_of(run).filter(pl.col("slice").is_not_null())).height:
        yield Table("Slices", slices.columns, slices.rows())
    scores = _scores(run)
    yield replace(headline_table(scores), title="Headline")
    yield from scores.tables
    for section in scores.sections:
        for item in section.items:
            if isinstance(item, Table):
                note = f"{item.note} {section.note}".strip()
                yield replace(item, title=f"{section.title}: {item.title}", note=note)


def _scores(run: Run) -> Scores:
    benchmark, samples, stored = benchmark_of(run), run.samples(), run.manifest
    classes = run.scan_classes()
    if isinstance(benchmark, BoxBenchmark) and DIAGNOSIS not in stored.files:  # The first release.
        diagnosed = with_diagnosis(benchmark, samples, run.matches()).lazy()
        classes = {name: diagnosed.filter(pl.col("class") == name) for name in classes}
    summaries = {name: benchmark.combine(name, rows, samples) for name, rows in classes.items()}
    return benchmark.finish(summaries, Totals(samples, stored.counts, stored.tallies, stored.facts))


def _warnings(named: Mapping[str, Run]) -> list[str]:
    found: dict[str, list[str]] = {}
    for name, run in named.items():
        sentences = caveats(run.manifest.unofficial_settings, partial=run.manifest.partial)
        if mistakes := named_mistakes(run):
            sentences.append(f"This run has {mistakes}.")
        for sentence in sentences:
            found.setdefault(sentence, []).append(name)
    return [
        sentence if len(names) == len(named) else f"{', '.join(names)}: {sentence}"
        for sentence, names in found.items()
    ]


def _free_name(title: str, ending: str, taken: Sequence[str]) -> str:
    """Of lower-case letters, digits and dashes, which any file system and LaTeX take."""
    stem = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:_LONGEST_NAME] or "untitled"
    names = chain([f"{stem}.{ending}"], (f"{stem}-{number}.{ending}" for number in count(2)))
    return next(name for name in names if name not in taken)

"""`highbeam rank`: models by metrics, each paired with the best or with a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from highbeam.comparison import changes
from highbeam.comparison.gates import NOISE_SHARE, Named, gated_rows, unknown_name
from highbeam.comparison.seeds import OverSeeds, mean_figures
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.intervals import Drawn, resample_runs
from highbeam.pipelines.compare.judging import changes_between, figures_of, named_mistakes
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.ranking import RankingReport
from highbeam.reports.terminal import caveats
from highbeam.schemas import ranking
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.comparison import Change
from highbeam.schemas.display import abridged
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import subject_of
from highbeam.storage import files
from highbeam.storage.runs import Run, distinct_names
from highbeam.storage.staging import Staging

WHOLE_RUN = "all"
"""Stands for the whole run among the names of slices."""

_FIGURE = ["slice", "metric"]


class _Model(NamedTuple):
    name: str
    seeds: Sequence[Run]
    figures: pl.DataFrame


def rank_runs(
    runs: Sequence[Run],
    output: str,
    metrics: Sequence[str],
    slices: Sequence[str],
    baseline: Run | None,
    replicates: int,
    seed: int,
) -> ranking.Ranking:
    """The first figure that allows it decides. Replaces an earlier ranking in `output`."""
    if baseline:
        runs = [baseline, *(run for run in runs if run.path != baseline.path)]
    if len({run.path for run in runs}) < max(len(runs), 2):
        raise InputError("Give two or more runs to rank, each once.")
    benchmark, headline = benchmark_of(runs[0]), runs[0].manifest.headline
    for run in runs[1:]:
        comparable.require_comparable(runs[0], run)
    metrics = metrics or list(headline.values())[:1]
    wanted = _rankable(_wanted(runs, metrics, slices or [WHOLE_RUN]), runs, benchmark)
    models = _models(runs, wanted)

    staging = Staging(output, ranking.MANIFEST)
    with staging.claim(overwrite=True):
        try:
            drawn = _resample(models, set(wanted["slice"]), replicates, seed)
            table = _table(models, wanted, benchmark, drawn, has_baseline=bool(baseline))
            resampling = drawn.resampling if drawn else None
            warnings = list(_warnings(models, wanted, drawn))
            ablation = [model.name for model in models] if baseline else []
            report = RankingReport(
                benchmark,
                headline,
                _short_names(runs, metrics, wanted),
                table,
                ablation,
                resampling,
                warnings,
            )
            for name, content in (contents := report.files()).items():
                files.write(staging.staged(name), content)
            about = staging.run_id, benchmark.name, report.verdict(), resampling, list(contents)
            staging.publish(ranking.Manifest(ranking.FORMAT_VERSION, *about, warnings))
        finally:
            staging.discard()
    return ranking.Ranking(output, report.verdict(), table, report.tables(), warnings)


def _wanted(runs: Sequence[Run], metrics: Sequence[str], slices: Sequence[str]) -> pl.DataFrame:
    """The figures in the order asked for. A pattern leaves out those that no run has a value of."""
    figures, found = pl.concat(map(figures_of, runs)), []
    for name in slices:
        whole = name == WHOLE_RUN and name not in figures["slice"]
        for named in (Named(None if whole else name, metric) for metric in metrics):
            if problem := unknown_name(named, figures):
                raise InputError(f"Cannot rank: {problem}")
            has_value = pl.col("value").count().over(_FIGURE) > 0
            rows = gated_rows(named, figures)
            found.append((known if len(known := rows.filter(has_value)) else rows.head(1))[_FIGURE])
    return pl.concat(found).unique(maintain_order=True)


def _rankable(wanted: pl.DataFrame, runs: Sequence[Run], benchmark: Benchmark[Any]) -> pl.DataFrame:
    """Adds why a figure is `unfair` between the runs, if it is. The one to order them by leads."""
    paired = [_among(changes_between(runs[0], run), wanted) for run in runs]
    withheld = pl.col("change").is_null() & (pl.col("baseline") + pl.col("candidate")).is_not_null()
    notes = (each.select(pl.when(withheld).then("note")).to_series() for each in paired)
    wanted = wanted.with_columns(unfair=pl.coalesce(*notes))
    reasons = []
    for number, (name, metric, unfair) in enumerate(wanted.rows()):
        subject = subject_of(name, metric)
        nulls = [
            r.path for r, of in zip(runs, paired, strict=True) if of["candidate"][number] is None
        ]
        if benchmark.scale(metric).higher_is_better is None:
            reasons.append(f"No value of {metric} is better than another.")
        elif nulls:
            where = "every run" if len(nulls) == len(runs) else abridged(nulls)
            reasons.append(f"{subject} is null in {where}.")
        elif unfair:
            reasons.append(f"The runs cannot be ranked by {subject}: {unfair}.")
        else:
            return pl.concat([wanted[number], wanted]).unique(maintain_order=True)
    raise InputError(f"{reasons[0]} Give another --metric or --slice to order the runs by.")


def _short_names(
    runs: Sequence[Run], metrics: Sequence[str], wanted: pl.DataFrame
) -> dict[str, str]:
    """Where the one `*` that was given stands for the classes, their names head the columns."""
    if "".join(metrics).count("*") != 1:
        return {}
    start, _, end = next(each for each in metrics if "*" in each).partition("*")
    short = {
        n: n.removeprefix(start).removesuffix(end) for n in wanted["metric"] if n not in metrics
    }
    classes = {name for run in runs for name in run.manifest.record_files()}
    return short if start + end and classes & set(short.values()) else {}


def _among(rows: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """One row for each wanted figure, of nulls where there is none."""
    once = rows.unique(_FIGURE, keep="first")
    return wanted[_FIGURE].join(once, _FIGURE, "left", nulls_equal=True, maintain_order="left")


def _models(runs: Sequence[Run], wanted: pl.DataFrame) -> list[_Model]:
    """Runs that were given one name are seeds of one model. Equal names of folders are not."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.manifest.name or run.path, []).append(run)
    names = distinct_names([seeds[0] for seeds in groups.values()])
    return [
        _Model(name, seeds, mean_figures([_among(figures_of(run), wanted) for run in seeds]))
        for name, seeds in zip(names, groups.values(), strict=True)
    ]


def _resample(
    models: Sequence[_Model], slices: set[str], replicates: int, seed: int
) -> Drawn | None:
    """With one entry for each model, in place of each run."""
    runs = [run for model in models for run in model.seeds]
    if len(models) == 1 or (drawn := resample_runs(runs, replicates, seed, slices)) is None:
        return None
    remaining, merged = iter(drawn.runs), list[Mapping[str | None, Any]]()
    for model in models:
        first, *others = islice(remaining, len(model.seeds))
        spreads = model.figures.drop_nulls("spread").partition_by("slice", as_dict=True)
        over_seeds = {
            name: OverSeeds(
                [each[name] for each in (first, *others)],
                dict(rows.select("metric", "spread").rows()),
                [seed, *model.name.encode(errors="replace")],
            )
            for (name,), rows in spreads.items()
            if all(name in each for each in (first, *others))
        }
        merged.append(over_seeds if others else first)
    return drawn._replace(runs=merged)


def _table(
    models: Sequence[_Model],
    wanted: pl.DataFrame,
    benchmark: Benchmark[Any],
    drawn: Drawn | None,
    *,
    has_baseline: bool,
) -> pl.DataFrame:
    """`ranking.parquet`: figure after figure, each with the models in the order of the first."""
    signs = {True: -1, False: 1, None: None}
    values = pl.concat(
        model.figures.with_row_index("figure").with_columns(wanted["unfair"], model=number)
        for number, model in enumerate(models)
    )
    sign = {each: signs[benchmark.scale(each).higher_is_better] for each in values["metric"]}
    lowest_best = pl.col("metric").replace_strict(sign, return_dtype=pl.Int8) * pl.col("value")
    is_fair, best = pl.col("unfair").is_null(), pl.col("model").filter(rank=1).first()
    values = values.with_columns(
        rank=pl.when(is_fair).then(lowest_best.round(12).rank("min").over("figure"))
    ).with_columns(
        against=pl.when(is_fair).then(0 if has_baseline else best.over("figure")),
        place=pl.col("rank").first().over("model"),
    )
    rows = []
    for (against, number), own in values.group_by("against", "model"):
        model, other = models[number], models[against or 0]
        table = changes.subtract(other.figures, model.figures, benchmark.scale)
        if against is None:
            table = changes.withhold(table, "the runs have no order in this figure")
        if drawn:
            table = drawn.with_intervals(table, against or 0, number)
        paired = _among(table if drawn else changes.without_intervals(table), own[_FIGURE])
        for figure, change in zip(own.to_dicts(), paired.to_dicts(), strict=True):
            reference = None if against is None else other.name
            rows.append(figure | _row(model, Change.of(change)) | {"against": reference})
    rows.sort(key=lambda row: (row["figure"], row["place"], row["model"]))
    return pl.DataFrame(rows, ranking.SCHEMA)


def _row(model: _Model, change: Change) -> dict[str, object]:
    tied, note = None if change.significant is None else not change.significant, change.note
    # As for a gate, an interval that only ends at zero does not make a large change noise.
    if change.ends_at_zero and abs(change.change or 0) > NOISE_SHARE * abs(change.baseline or 0):
        tied, note = None, f"{model.name} differs in too small a part of the data"
    return {
        "run": model.name,
        "difference": change.change,
        "low": change.low,
        "high": change.high,
        "direction": change.direction,
        "tied": tied,
        "path": model.seeds[0].path,
        "seeds": [run.path for run in model.seeds],
        "partial": any(run.manifest.partial for run in model.seeds),
        "note": note,
    }


def _warnings(models: Sequence[_Model], wanted: pl.DataFrame, drawn: Drawn | None) -> Iterator[str]:
    runs = [run for model in models for run in model.seeds]
    if drawn and drawn.advice:
        yield drawn.advice
    if any(run.manifest.partial for run in runs):
        yield "A partial run scores only some of the samples asked for."
    yield from caveats(runs[0].manifest.unofficial_settings, partial=False)
    for model in models:
        for mistakes in dict.fromkeys(filter(None, map(named_mistakes, model.seeds))):
            yield f"{model.name} has {mistakes}."
        if len({run.manifest.inputs["predictions"].digest for run in model.seeds}) < len(
            model.seeds
        ):
            yield f"Some runs of {model.name} scored the same predictions, so they are no seeds."
    failed: dict[str, dict[str, None]] = {}
    for model in models:
        for check in (each for run in model.seeds for each in run.checks()):
            if not (check.passed or check.mistake):
                failed.setdefault(check.statement, {})[model.name] = None
    for words, names in failed.items():
        yield f"In {abridged(list(names))}, {words}."
    for (reason,), rows in wanted.drop_nulls("unfair").group_by("unfair", maintain_order=True):
        subjects = [subject_of(*each) for each in rows[_FIGURE].rows()]
        yield f"No run is marked as the best in {abridged(subjects)}: {reason}."
    doubtful = pl.concat(model.figures for model in models).drop_nulls(["value", "note"])
    notes = [
        f"{subject_of(name, metric)} ({note})"
        for name, metric, note in doubtful.unique(_FIGURE, maintain_order=True)[
            *_FIGURE, "note"
        ].rows()
    ]
    if notes:
        yield f"Read with care: {abridged(notes)}."

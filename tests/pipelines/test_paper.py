"""From runs to a paper: the table of models by metrics, the figures and the CSV files."""

import csv
import json
import re
import statistics
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pypdf import PdfReader

import highbeam
from tests.small_inputs import INPUTS

SCENES = 12
TRUTH = pl.DataFrame(
    [
        {"sample": f"f{scene}", "scene": f"s{scene}", "light": ["dark", "lit"][scene % 2]}
        | {"class": name, "x": 5.0 * n + 1, "y": y, "z": 0.0, "yaw": 0.0}
        | {"length": 2.0, "width": 1.0, "height": 1.0}
        for scene in range(SCENES)
        for name, y in {"car": 0.0, "van": 9.0}.items()
        for n in range(10)
    ]
)
MAP, CAR, VAN = "mAP@0.5", "AP/car@0.5", "AP/van@0.5"
SETTINGS = {"errors": True, "at_precision": [0.9]}


def tagged(truth):
    return SETTINGS | {"sample_tags": truth.select("sample", "light").unique(maintain_order=True)}


def evaluate(folder, cars, vans, name=None):
    """Finds so many of each scene's ten cars and vans, so that each AP is a tenth of that."""
    found = pl.when(pl.col("class") == "car").then(cars).otherwise(vans)
    kept = TRUTH.filter(pl.int_range(pl.len()).over("sample", "class") < found)
    boxes = kept.drop("scene", "light").with_columns(pl.col("x") + cars / 100, score=0.9)
    return highbeam.evaluate(
        "boxes",
        truth=TRUTH,
        predictions=boxes,
        output=folder,
        name=name,
        settings=tagged(TRUTH),
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    found = {"base": (6, 6), "cars": (9, 5), "vans": (4, 8)}
    return [evaluate(folder / name, *each) for name, each in found.items()]


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_metric_asked_for_is_a_column_with_its_best_in_bold(runs, tmp_path, command):
    metrics = ["--metric", MAP, "--metric", "AP/*@0.5", "--metric", "mATE"]
    ended = command("rank", *(run.path for run in runs), *metrics, "--output", tmp_path)
    assert "cars is first" in ended.stdout
    latex = (tmp_path / "ranking.tex").read_text().splitlines()
    assert [line for line in latex if " & " in line] == [
        r"run & mAP@0.5 & car & van & mATE $\downarrow$ \\",
        r"cars & \textbf{0.700} & \textbf{0.900} & 0.500 & 0.090 \\",
        r"base & 0.600 & 0.600 & 0.600 & 0.060 \\",
        r"vans & 0.600 & 0.400 & \textbf{0.800} & \textbf{0.040} \\",
    ]
    markdown = (tmp_path / "ranking.md").read_text()
    assert "| vans | 0.600 | 0.400 | **0.800** | **0.040** |" in markdown
    for row in read_csv(tmp_path / "ranking.csv"):
        own = highbeam.load_run(Path(runs[0].path).parent / row.pop("run")).metrics
        assert {name: float(value) for name, value in row.items()} == {
            name: own[name] for name in (MAP, CAR, VAN, "mATE")
        }
    table = pl.read_parquet(tmp_path / "ranking.parquet")
    assert table.filter(metric=VAN).select("run", "rank", "against").rows() == [
        ("cars", 3, "vans"),
        ("base", 2, "vans"),
        ("vans", 1, "vans"),
    ]


def test_a_slice_is_ranked_with_the_interval_that_a_comparison_gives(tmp_path):
    by_scene = pl.col("scene").str.slice(1).cast(pl.Int64)
    in_the_dark = pl.when(light="dark").then(2 + by_scene % 3).otherwise(10)
    big = pl.concat([TRUTH, TRUTH.with_columns(pl.col("sample", "scene") + "00")])

    def run(name, found):
        kept = big.filter(pl.int_range(pl.len()).over("sample", "class") < found)
        boxes = kept.drop("scene", "light").with_columns(score=0.9)
        return highbeam.evaluate(
            "boxes", truth=big, predictions=boxes, output=tmp_path / name, settings=tagged(big)
        )

    even, blind = run("even", 5), run("blind", in_the_dark)
    ranked = highbeam.rank(
        [even, blind], output=tmp_path / "r", metric=MAP, slice=["light=dark", "all"]
    )
    assert ranked.table.select("slice", "run", "rank").rows() == [
        ("light=dark", "even", 1),
        ("light=dark", "blind", 2),
        (None, "even", 2),
        (None, "blind", 1),
    ]
    changes = highbeam.compare(even, blind, output=tmp_path / "c").changes
    expected = changes.filter(slice="light=dark", metric=MAP).select("change", "low", "high")
    assert ranked.table[1].select("difference", "low", "high").row(0) == expected.row(0)


def test_an_ablation_pairs_every_run_with_the_baseline(runs, tmp_path):
    base, cars, vans = runs
    ranked = highbeam.rank([vans, cars], baseline=base.path, metric=[CAR, VAN], output=tmp_path)
    assert set(ranked.table["against"]) == {"base"}
    assert ranked.verdict.endswith("Clearly better than base: cars. Clearly worse than base: vans.")
    assert ranked.tables[-1].rows == [
        ["base", "0.600", "0.600"],
        ["vans", "0.400 (-0.200*)", "0.800 (+0.200*)"],
        ["cars", "0.900 (+0.300*)", "0.500 (-0.100*)"],
    ]
    again = highbeam.rank([vans, base, cars], baseline=base, metric=[CAR, VAN], output=tmp_path)
    assert again.table.equals(ranked.table)


@pytest.mark.parametrize(("found", "tied"), [((9, 9, 10), False), ((4, 9, 10), True)])
def test_seeds_get_a_mean_and_a_lead_within_their_spread_is_noise(runs, tmp_path, found, tied):
    seeds = [evaluate(tmp_path / f"{n}", cars, 5 + n, "ours") for n, cars in enumerate(found)]
    ranked = highbeam.rank([*seeds, runs[0]], metric=CAR, output=tmp_path / "ranking")
    ours, base = ranked.table.to_dicts()
    aps = [cars / 10 for cars in found]
    assert (ours["run"], ours["seeds"]) == ("ours", [each.path for each in seeds])
    assert (ours["value"], ours["spread"]) == pytest.approx((np.mean(aps), statistics.stdev(aps)))
    # Every scene is alike, so the seeds alone are uncertain.
    assert (base["tied"], base["spread"]) == (tied, None)
    assert not any("same predictions" in each for each in ranked.warnings)
    assert rf"\textbf{{{np.mean(aps):.4f} $\pm$" in (tmp_path / "ranking/ranking.tex").read_text()


def test_folders_of_one_name_are_no_seeds_and_neither_are_equal_predictions(tmp_path):
    folders = [evaluate(tmp_path / name / "run", 5, 5) for name in "ab"]
    assert list(highbeam.rank(folders, output=tmp_path / "r").table["run"]) == ["a/run", "b/run"]
    twins = [evaluate(tmp_path / name, 5, 5, "twin") for name in "cd"]
    ranked = highbeam.rank(twins, output=tmp_path / "r")
    assert "scored the same predictions" in ranked.warnings[-1]
    assert ranked.warnings[-1] in (tmp_path / "r/ranking.tex").read_text()


def test_a_threshold_is_a_column_without_a_best(runs, tmp_path):
    ranked = highbeam.rank(runs, metric=[CAR, "score_at_p90_car"], output=tmp_path)
    assert ranked.tables[-1].bold == [(0, 1)]
    assert ranked.table.filter(metric="score_at_p90_car")["difference"].null_count() == 3


def test_a_column_that_is_null_equal_or_unfair_has_no_best(runs, tmp_path):
    ranked = highbeam.rank(runs, metric=["mAVE", CAR, "mASE"], output=tmp_path)
    assert ranked.tables[-1].columns == ["run", CAR, "mAVE ↓", "mASE ↓"]
    assert (ranked.tables[-1].rows[0], ranked.tables[-1].bold) == (
        ["cars", "0.900", None, "0.000"],
        [(0, 1)],
    )
    light = pl.when(scene="s1").then(pl.lit("dark")).otherwise("light")
    TRUTH.select("sample", light=light).unique().write_csv(tags := tmp_path / "tags.csv")
    other = highbeam.reslice(runs[1], output=tmp_path / "b", settings={"sample_tags": str(tags)})
    ranked = highbeam.rank([runs[0], other], slice=["light=*", "all"], output=tmp_path / "r")
    assert ranked.table.select("slice", "rank").rows()[1:3] == [(None, 2), ("light=dark", None)]
    assert "the two runs have other tags or label columns" in ranked.warnings[-1]


def test_only_a_star_that_stands_for_classes_shortens_the_columns(runs, tmp_path):
    ranked = highbeam.rank(runs, metric="AP/car*", output=tmp_path)
    assert ranked.tables[-1].columns == ["run", "AP/car@0.25", CAR]


def test_seeds_keep_their_name_in_an_export_and_so_do_the_other_runs(tmp_path, command):
    names = {"a": "ours", "b": "ours", "c": "theirs"}
    paths = [evaluate(tmp_path / folder, 5, 5, name).path for folder, name in names.items()]
    command("export", *paths, "--to", "csv", "--output", tmp_path / "out")
    written = [row["run"] for row in read_csv(tmp_path / "out/headline.csv")]
    assert written == ["ours (a)", "ours (b)", "theirs"]
    notes = {row["file"]: row["note"] for row in read_csv(tmp_path / "out/notes.csv")}
    assert "above" in notes["diagnosis-at-the-best-f1.csv"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"metric": [MAP, "AP/cat*"]}, r"no metric matches 'AP/cat\*'"),
        ({"slice": "light=drak"}, "Did you mean 'light=dark'"),
        ({"metric": "mAVE"}, "mAVE is null in every run"),
    ],
)
def test_a_name_without_a_figure_is_refused(runs, tmp_path, asked, words):
    with pytest.raises(highbeam.InputError, match=words):
        highbeam.rank(runs, output=tmp_path, **asked)


def test_a_name_stays_text_in_every_file(runs, tmp_path, command):
    name = r"=[x]*_$\alpha^$ <b>%"
    odd = evaluate(tmp_path / "odd", 3, 3, name)
    both = runs[0].path, odd.path
    command("rank", *both, "--metric", "AP/*@0.5", "--output", tmp_path / "paper")
    for kind in ("csv", "figures"):
        assert command("export", *both, "--to", kind, "--output", tmp_path / "paper").status == 0
    escaped = (
        r"={[}x]{*}\_\$\textbackslash{}alpha\textasciicircum{}\$ \textless{}b\textgreater{}\% &"
    )
    assert escaped in (tmp_path / "paper/ranking.tex").read_text()
    for file in ("ranking.csv", "headline.csv"):
        assert read_csv(tmp_path / "paper" / file)[1]["run"] == f"'{name}"
    assert name in texts(next((tmp_path / "paper").glob("precision-and-recall*.svg")))


def texts(svg):
    return [each.text for each in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_figures_overlay_the_runs_class_by_class(runs, tmp_path, command, monkeypatch):
    from matplotlib.axes import Axes

    drawn, plot = [], Axes.plot
    monkeypatch.setattr(
        Axes, "plot", lambda a, x, y, **k: drawn.append(max(x[y > 0])) or plot(a, x, y, **k)
    )
    monkeypatch.chdir(tmp_path)
    arguments = "export", *(run.path for run in runs), "--to", "figures"
    assert command(*arguments).status == 0
    curves = Path("figures/precision-and-recall-iou-above-0-5.svg")
    assert {"car", "van", "base", "cars", "vans", "recall"} <= set(texts(curves))
    assert drawn[-6:] == pytest.approx([0.6, 0.9, 0.4, 0.6, 0.5, 0.8], abs=0.011)
    (page,) = PdfReader(curves.with_suffix(".pdf")).pages
    assert "vans" in page.extract_text()
    assert "/Type3" not in [font["/Subtype"] for font in page["/Resources"]["/Font"].values()]
    assert {"dark", "lit"} <= set(texts("figures/slices-map-0-5-by-light.svg"))
    assert "--overwrite" in command(*arguments).stderr


def test_figures_say_what_is_partial_and_refuse_runs_that_differ(runs, tmp_path, command):
    half = TRUTH.head(TRUTH.height // 2).drop("scene", "light").with_columns(score=0.9)
    settings = SETTINGS | {"missing_samples": "skip"}
    run = highbeam.evaluate(
        "boxes", truth=TRUTH, predictions=half, output=tmp_path / "half", settings=settings
    )
    to = "--to", "figures", "--output", tmp_path / "figures"
    assert "Cannot compare" in command("export", runs[0].path, run.path, *to).stderr
    assert "This run is partial" in command("export", run.path, *to).stderr
    for svg in (tmp_path / "figures").glob("*.svg"):
        assert "This run is partial" in " ".join(filter(None, texts(svg)))


def test_figures_name_the_extra_that_they_need(runs, tmp_path, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "highbeam.reports.figures", raising=False)
    ended = command("export", runs[0].path, "--to", "figures", "--output", tmp_path)
    assert (ended.status, "[figures]" in ended.stderr) == (2, True)


@pytest.mark.parametrize("benchmark", INPUTS)
@pytest.mark.parametrize("kind", ["csv", pytest.param("figures", marks=pytest.mark.slow)])
def test_every_benchmark_exports_what_its_page_shows(data, tmp_path, command, benchmark, kind):
    run = highbeam.evaluate(benchmark, **INPUTS[benchmark](tmp_path, data), output=tmp_path / "a")
    out = tmp_path / "out"
    assert command("export", run.path, "--to", kind, "--output", out).status == 0
    if kind == "figures":
        written = json.loads((out / "figures.json").read_text())["files"]
        assert written
        assert all(texts(out / name) for name in written if name.endswith(".svg"))
        return
    metrics = {
        r["metric"]: float(r["value"]) if r["value"] else None
        for r in read_csv(out / "metrics.csv")
    }
    assert metrics == run.metrics
    for table in run.manifest.tables[1:]:
        name = "-".join(re.findall("[a-z0-9]+", table.title.lower()))[:60]
        with (out / f"{name}.csv").open(newline="") as file:
            rows = [row[1:] for row in csv.reader(file)]
        stored = [["" if cell is None else str(cell) for cell in row] for row in table.rows]
        assert rows == [list(table.columns), *stored]


def test_equal_runs_are_level_and_not_first(runs, tmp_path):
    ranked = highbeam.rank([runs[0], runs[2]], output=tmp_path)
    assert ranked.verdict == "base and vans are level, with mAP@0.25 0.6000."
    assert (tmp_path / "ranking.md").read_text().count("| best |") == 2


def test_ones_own_benchmark_has_no_official_settings_to_depart_from(runs, tmp_path):
    assert runs[0].manifest.departures
    said = runs[0].manifest.summary, Path(runs[0].path, "report.html").read_text()
    for text in (*said, *highbeam.rank(runs, output=tmp_path).warnings):
        assert not re.search("official (settings|result|protocol)", text)

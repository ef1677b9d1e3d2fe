"""What the pages show of single tracks: the switches, the worst tracks, and those that broke."""

from collections.abc import Iterator

import polars as pl

from highbeam.detection.view import IS_LABEL
from highbeam.schemas.display import Chart, Section, Series, Table, TopView, Trail

_MOST_ROWS, _TRACKS_DRAWN, _FRAMES_DRAWN = 500, 4, 200

_TRACK = ("scene", "class", "track")
_SWITCHED = pl.col("switched_from").is_not_null()
_FAULTS = {"switches": _SWITCHED, "interruptions": pl.col("resumed"), "misses": ~pl.col("hit")}


def switches_section(records: pl.LazyFrame) -> Section:
    count = records.select(_SWITCHED.sum()).collect(engine="streaming").item()
    switches = records.filter(_SWITCHED).sort("scene", "frame", "class", "track").head(_MOST_ROWS)
    names = {"track": "object", "switched_from": "old id", "partner": "new id"}
    rows = (
        switches.select("scene", "sample", "class", *names)
        .rename(names)
        .collect(engine="streaming")
    )
    if not count:
        return Section("Identity switches", [], "No object changed its id.")
    note = "A switch is a frame in which an object is matched by another id than the last time."
    if count > rows.height:
        note += (
            f" These are the first {rows.height:,} of {count:,}. In the match records, every one "
            "is a label with a value in switched_from."
        )
    table = Table(f"Switches: {count:,}", rows.columns, rows.rows(), folded=count > 30)
    return Section("Identity switches", [table], note)


def worst_tracks(records: pl.LazyFrame) -> Section:
    faults = _faults(records).filter(pl.any_horizontal(pl.col(*_FAULTS) > 0))
    worst = (
        _worst_first(faults, *map(pl.col, _FAULTS)).head(_TRACKS_DRAWN).collect(engine="streaming")
    )
    items: list[Chart | TopView] = []
    for counts, labels in zip(worst.iter_rows(named=True), _labels_of(worst, records), strict=True):
        shown = _around(labels, _first_fault(labels))
        told = ", ".join(f"{name} {counts[name]:,}" for name in ("frames", *_FAULTS))
        items += [_course(_title(labels), shown, f"In all: {told}."), *_trail(shown)]
    note = (
        "The objects with the most switches, then interruptions, then misses. Each id that "
        f"followed an object has a colour of its own. At most {_FRAMES_DRAWN} frames are drawn."
    )
    return Section("Worst tracks", items, note)


def broken_tracks(baseline: pl.LazyFrame, candidate: pl.LazyFrame) -> Iterator[Table | Chart]:
    """The tracks that the candidate follows worse, from the records of two runs on one truth."""
    before, after = _faults(baseline), _faults(candidate)
    both = after.join(before, list(_TRACK), suffix="_before")
    added = {name: pl.col(name) - pl.col(f"{name}_before") for name in _FAULTS}
    # A frame or two more or less is the noise of any change to a model.
    lost_much = added["misses"] > pl.max_horizontal(2, pl.col("frames") / 5)
    lost_whole = (pl.col("misses") == pl.col("frames")) & (added["misses"] > 0)
    broke = (added["switches"] > 0) | (added["interruptions"] > 0) | lost_much | lost_whole
    broken = _worst_first(both.filter(broke), *added.values()).collect(engine="streaming")
    if broken.is_empty():
        return
    changes = {name: pl.format("{} → {}", f"{name}_before", name) for name in _FAULTS}
    rows = broken.head(_MOST_ROWS).select(
        "scene", "class", pl.col("track").alias("object"), "frames", **changes
    )
    note = (
        "These objects have more switches or interruptions than in the baseline, or are newly "
        "missed in all their frames, or in over a fifth of them and at least three."
    )
    if broken.height > rows.height:
        note += f" The worst {rows.height:,} are listed."
    yield Table(f"Tracks that broke: {broken.height:,}", rows.columns, rows.rows(), note=note)

    drawn = (_labels_of(broken.head(_TRACKS_DRAWN), records) for records in (baseline, candidate))
    for earlier, labels in zip(*drawn, strict=True):
        was = pl.col("sample").replace_strict(earlier["sample"], earlier["similarity"].fill_null(0))
        shown = _around(labels, _first_fault(labels)).with_columns(baseline=was)
        yield _course(_title(labels), shown, "The candidate's ids, over the baseline's similarity.")


def _faults(records: pl.LazyFrame) -> pl.LazyFrame:
    counts = {name: fault.sum().cast(pl.Int64) for name, fault in _FAULTS.items()}
    return records.filter(IS_LABEL).group_by(_TRACK).agg(frames=pl.len(), **counts)


def _worst_first(tracks: pl.LazyFrame, *faults: pl.Expr) -> pl.LazyFrame:
    return tracks.sort(*(-each for each in faults), *_TRACK)


def _labels_of(tracks: pl.DataFrame, records: pl.LazyFrame) -> list[pl.DataFrame]:
    """Each track's labels, in time order."""
    near = records.filter(IS_LABEL, *(pl.col(key).is_in(tracks[key].implode()) for key in _TRACK))
    labels = near.collect(engine="streaming").sort("frame")
    return [labels.filter(**keys) for keys in tracks.select(_TRACK).iter_rows(named=True)]


def _first_fault(labels: pl.DataFrame) -> int:
    """The first frame with the gravest kind of fault that the track has."""
    places = (labels.select(fault).to_series().arg_true() for fault in _FAULTS.values())
    return next((int(each[0]) for each in places if len(each)), 0)


def _around(labels: pl.DataFrame, middle: int) -> pl.DataFrame:
    start = min(middle - _FRAMES_DRAWN // 2, labels.height - _FRAMES_DRAWN)
    return labels.slice(max(start, 0), _FRAMES_DRAWN)


def _title(labels: pl.DataFrame) -> str:
    return "scene {}, {} {}".format(*labels.select(_TRACK).row(0))


def _course(title: str, labels: pl.DataFrame, note: str = "") -> Chart:
    """Which id followed the object in each frame, and how closely."""

    def line(name: str, when: pl.Expr, height: pl.Expr) -> Series:
        heights = labels.select(pl.when(when).then(height.round(3))).to_series().to_list()
        return Series(name, frames, heights, hover=samples)

    frames, samples = labels["frame"].to_list(), labels["sample"].to_list()
    series = [line("baseline", pl.lit(True), pl.col("baseline"))] if "baseline" in labels else []
    starts = labels.drop_nulls("partner").unique("partner", keep="first", maintain_order=True)
    series += [
        line(f"id {partner} from frame {frame}", pl.col("partner") == partner, pl.col("similarity"))
        for partner, frame in starts.select("partner", "frame").rows()
    ]
    if not labels["hit"].all():
        missed = labels.filter(~pl.col("hit"))
        series.append(Series("missed", list(missed["frame"]), (), hover=list(missed["sample"])))
    return Chart(title, "line", "frame", "similarity", series, note)


def _trail(labels: pl.DataFrame) -> Iterator[TopView]:
    kind = pl.when(_SWITCHED).then(pl.lit("switch")).when("hit").then(pl.lit("match"))
    change = pl.format("id {} became {}", "switched_from", "partner")
    text = pl.concat_str(
        "sample", pl.coalesce(change, "id " + pl.col("partner")), separator=", ", ignore_nulls=True
    )
    points = labels.select(
        kind.otherwise(pl.lit("miss")).alias("kind"), pl.col("x", "y").fill_nan(None).round(2), text
    )
    if not (points := points.drop_nulls()).is_empty():
        # The switches are drawn again on top, since the dots of a parked car hide each other.
        trails = [
            Trail(points.rows()),
            *(Trail([each]) for each in points.filter(kind="switch").rows()),
        ]
        yield TopView(
            "The same from above", [], "Each dot is a frame, and x is up.", trails, vehicle=False
        )

"""Which predicted frame serves each labelled one."""

import polars as pl

from highbeam.formats.tables.times import NS_PER_SECOND

PAIRS = ("sample", "frame", "scene", "time_ns", "predicted_ns")
"""A labelled sample and its time, with the name and the time of its predicted frame."""

OFFSET_S = ((pl.col("predicted_ns") - pl.col("time_ns")) / NS_PER_SECOND).alias("offset_s")


def nearest_frames(labelled: pl.DataFrame, predicted: pl.DataFrame) -> pl.DataFrame:
    """`PAIRS` however far apart, within each scene. Of two equally near, the earlier is taken."""
    labels = labelled.select("sample", "scene", "time_ns").sort("time_ns")
    frames = predicted.select("scene", frame="sample", predicted_ns="time_ns").sort("predicted_ns")
    sides = (
        labels.join_asof(
            frames,
            left_on="time_ns",
            right_on="predicted_ns",
            by="scene",
            strategy=side,
            check_sortedness=False,
        )
        for side in ("backward", "forward")
    )
    pairs = pl.concat(sides).drop_nulls("frame").select(PAIRS)
    by_distance = pairs.sort(OFFSET_S.abs(), maintain_order=True)
    return by_distance.unique("sample", keep="first").sort("scene", "time_ns")


def within(pairs: pl.DataFrame, tolerance_s: float) -> pl.DataFrame:
    apart_ns = (pl.col("predicted_ns") - pl.col("time_ns")).abs()
    return pairs.filter(apart_ns <= round(tolerance_s * NS_PER_SECOND))


def of_other_scenes(labelled: pl.DataFrame, predicted: pl.DataFrame) -> pl.DataFrame:
    """`PAIRS` in which each frame of a scene without labels is an unlabelled sample."""
    name = pl.col("sample")
    taken = name.is_in(labelled["sample"].implode())
    return predicted.join(labelled, "scene", "anti", maintain_order="left").select(
        pl.when(taken).then(pl.format("{}/{}", "scene", name)).otherwise(name).alias("sample"),
        frame=name,
        scene="scene",
        time_ns="time_ns",
        predicted_ns="time_ns",
    )


def same_samples(labelled: pl.DataFrame, predicted: pl.DataFrame) -> pl.DataFrame:
    """`PAIRS` for every predicted sample, by its name. A side without times has the other's."""
    unknown = pl.DataFrame(schema={"sample": pl.String, "scene": pl.String, "time_ns": pl.Int64})
    labels, frames = (
        pl.concat([unknown, each], how="diagonal").select(unknown.columns)
        for each in (labelled, predicted)
    )
    return frames.join(labels, "sample", "left", suffix="_label", maintain_order="left").select(
        "sample",
        frame="sample",
        scene=pl.coalesce("scene_label", "scene"),
        time_ns=pl.coalesce("time_ns_label", "time_ns"),
        predicted_ns=pl.coalesce("time_ns", "time_ns_label"),
    )

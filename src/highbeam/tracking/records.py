"""The match records of a tracker: one row for each label and prediction that counts.

The rows of a class are in order of scene and time. Beside the columns that the benchmark gave, a
row has:

    scene, frame, kind     frames count from 0 in each scene; `kind` is `label` or `prediction`
    hit                    whether CLEAR has matched it
    match, partner         the `row` and the `track` of the other box in that match
    similarity             that of the match
    switched_from          where a label's partner has changed, the one before
    resumed                whether a label's match is the first after an interruption
    hota_partner           the other box's `track` in HOTA's match, from a similarity of 0.05
    hota_similarity        that of HOTA's match
    identified             whether it lies on the track that Identity gives to its own
    duration_s             the time that a label stands for
"""

import numpy as np
import polars as pl

from highbeam.detection.class_records import listed_in_truth
from highbeam.detection.pairs import Indices
from highbeam.tracking import clear, hota, identity
from highbeam.tracking.pairs import THRESHOLD, Pairs, Similarity, by_frame, find_pairs

OUTCOMES = (
    *("hit", "match", "partner", "similarity", "switched_from", "resumed"),
    *("hota_partner", "hota_similarity", "identified"),
)
"""The columns that the model decides."""


def match_tracks(
    samples: pl.DataFrame, labels: pl.DataFrame, predictions: pl.DataFrame, similarity: Similarity
) -> pl.DataFrame:
    """`samples` are whole scenes in time order, with `scene`, and `time_s` where it is known.

    The boxes have `class`, `sample`, `row` and `track`. No track has two boxes in one frame.
    """
    labels, predictions = (
        _in_scenes(side, samples) for side in by_frame(samples, labels, predictions)
    )
    pairs = find_pairs(labels, predictions, similarity)
    label_track, predicted_track = track_numbers(labels), track_numbers(predictions)
    step = clear.steps(labels["frame"].to_numpy(), predictions["frame"].to_numpy())

    def tracks_of(some: Pairs) -> tuple[Indices, Indices]:
        return label_track[some.label], predicted_track[some.prediction]

    by_hota = pairs.where(hota.match(pairs, label_track, predicted_track))
    by_hota = by_hota.where(hota.levels(by_hota.similarity) > 0)

    close = pairs.close()
    hits = close.where(clear.match(close, hota.number_pairs(*tracks_of(close)), step[close.label]))
    earlier, switched, resumed = clear.events(*tracks_of(hits), step[hits.label])
    left_behind = predictions["track"].gather(hits.prediction[earlier[switched]])

    # TrackEval deliberately allows no epsilon here.
    close = pairs.where(pairs.similarity >= THRESHOLD)
    sequence = labels.select(pl.struct("class", "scene").rle_id()).to_series().to_numpy()
    identified = close.where(identity.match(*tracks_of(close), sequence[close.label]))

    def outcomes(
        kind: str, own: pl.DataFrame, other_kind: str, other: pl.DataFrame
    ) -> pl.DataFrame:
        def spread(some: Pairs, values: pl.Series) -> pl.Series:
            return _spread(values, getattr(some, kind), own.height)

        def of_partner(some: Pairs, column: str) -> pl.Series:
            return spread(some, other[column].gather(getattr(some, other_kind)))

        return own.with_columns(
            kind=pl.lit(kind),
            hit=of_partner(hits, "row").is_not_null(),
            match=of_partner(hits, "row"),
            partner=of_partner(hits, "track"),
            similarity=spread(hits, pl.Series(hits.similarity)),
            hota_partner=of_partner(by_hota, "track"),
            hota_similarity=spread(by_hota, pl.Series(by_hota.similarity)),
            identified=of_partner(identified, "row").is_not_null(),
        )

    of_labels = outcomes("label", labels, "prediction", predictions).with_columns(
        switched_from=_spread(left_behind, hits.label[switched], labels.height),
        resumed=_spread(pl.Series(resumed), hits.label, labels.height).fill_null(False),
        duration_s=_durations(labels, label_track, samples),
    )
    of_predictions = outcomes("prediction", predictions, "label", labels)
    records = pl.concat([of_labels, of_predictions], how="diagonal_relaxed")
    records = records.sort("frame", maintain_order=True)
    in_scene = samples.select(pl.int_range(pl.len(), dtype=pl.Int32).over("scene")).to_series()
    records = records.with_columns(frame=in_scene.gather(records["frame"] % samples.height))
    first = ("class", "scene", "sample", "frame", "kind", "row", "track", *OUTCOMES)
    return records.select(*first, pl.exclude(first))


def track_numbers(boxes: pl.DataFrame) -> Indices:
    """A number for each box's track, which is the place of the track's first box."""
    keys = ("class", "scene", "track")
    first = boxes.select(keys).with_row_index().select(pl.first("index").over(keys))
    return first.to_series().to_numpy().astype(np.int64)


def _in_scenes(boxes: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    return boxes.with_columns(samples["scene"].gather(boxes["frame"] % samples.height))


def _spread(values: pl.Series, rows: Indices, height: int) -> pl.Series:
    """A column of `height` that has `values` in `rows`, and is null elsewhere."""
    source = pl.Series(dtype=pl.UInt32).clear(height).scatter(rows, np.arange(len(rows)))
    return values.gather(source)


def _durations(labels: pl.DataFrame, track: Indices, samples: pl.DataFrame) -> pl.Series:
    """A label lasts until the next frame. Where its track ends or pauses, it lasts a usual frame.

    The time until the next frame would not do there, as a log may leave out frames without objects.
    """
    count = samples.height
    # A frame that only the predictions have must not change the figures of the labels.
    samples = samples.select("scene", "time_s").with_row_index().filter(listed_in_truth(samples))
    usual = samples.select(pl.col("time_s").diff().median().over("scene")).to_series()
    alone = samples["time_s"] * 0  # A scene of one frame has no length.
    frame = samples["index"].search_sorted(labels["frame"] % count).to_numpy()
    time = samples["time_s"].to_numpy()[frame]
    duration = usual.fill_null(alone).to_numpy()[frame]
    order = np.argsort(track, kind="stable")
    own, after = order[:-1], order[1:]
    goes_on = (track[own] == track[after]) & (frame[own] + 1 == frame[after])
    duration[own[goes_on]] = (time[after] - time[own])[goes_on]
    return pl.Series(duration, nan_to_null=True)

"""From two indexed logs to two tables that share their samples and their frame."""

from dataclasses import replace

import numpy as np
import polars as pl

from highbeam.detection.box_tables.columns import EGO
from highbeam.detection.box_tables.logs import pairing
from highbeam.detection.box_tables.logs.clock import check_clock
from highbeam.detection.box_tables.logs.motion import Motion
from highbeam.detection.box_tables.logs.poses import Poses, as_ego_columns, inverted, stated_poses
from highbeam.detection.box_tables.logs.report import PAIRING, describe_pairs
from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.detection.box_tables.logs.zones import Zones, check_zones
from highbeam.detection.box_tables.table import BoxTable, TablePair
from highbeam.detection.box_tables.validation import check_frames
from highbeam.detection.pairs import Floats
from highbeam.formats.tables.times import NS_PER_SECOND, require_unit
from highbeam.schemas.errors import InputError


def align(
    tables: TablePair,
    settings: LogSettings,
    poses: Poses | None,
    areas: pl.DataFrame | None,
    *,
    by_time: bool,
) -> TablePair:
    """The labels stay as they are, and the predictions are brought to them."""
    truth, predictions = tables.truth, tables.predictions
    if by_time or poses or settings.compensate_motion:
        shift = pl.col("time_ns") + round(settings.clock_offset_s * NS_PER_SECOND)
        samples = require_unit(predictions.samples, predictions.path).with_columns(shift)
        predictions = replace(predictions, samples=samples)
        require_unit(truth.samples, truth.path)
    if by_time:
        truth, predictions = (
            t.noting(check_frames(t.samples, t.path)) for t in (truth, predictions)
        )
        if truth.blocked or predictions.blocked:
            return TablePair(truth, predictions)
        nearest = pairing.nearest_frames(truth.samples, predictions.samples)
        paired = pairing.within(nearest, settings.tolerance_s)
        pairs = pl.concat([paired, pairing.of_other_scenes(truth.samples, predictions.samples)])
    else:
        pairs = pairing.same_samples(truth.samples, predictions.samples)

    vehicle, facts = _Vehicle(truth, pairs, poses, settings), {}
    truth = truth.noting(*vehicle.findings)
    if by_time:
        counts = truth.samples.height, predictions.samples.height
        facts = {PAIRING: describe_pairs(*counts, paired, settings.tolerance_s)}
        clock = check_clock(
            truth, predictions, paired, settings.tolerance_s, vehicle.to_predictions
        )
        predictions = _named_as_labelled(predictions.noting(clock), pairs)
    if settings.compensate_motion and "vx" not in predictions.index.present:
        raise InputError(f"compensate_motion needs the columns vx and vy in {predictions.path}.")
    frames = pairs.select("sample", "frame", pairing.OFFSET_S.fill_null(0))
    motion = Motion(frames, vehicle.to_truth(pairs), settings.compensate_motion)
    truth, predictions = vehicle.placed(truth), replace(predictions, motion=motion)

    if areas is not None:
        labelled = pairing.same_samples(truth.samples, truth.samples)
        moments = pl.concat([labelled, pairs]).unique("sample", keep="first", maintain_order=True)
        zones = Zones(areas, moments.select("sample", "scene"), vehicle.to_map(moments))
        truth = replace(truth, zones=zones).noting(check_zones(zones, str(settings.ignore_zones)))
        predictions = replace(predictions, zones=zones)
    return TablePair(truth, predictions, facts)


def _named_as_labelled(predictions: BoxTable, pairs: pl.DataFrame) -> BoxTable:
    frames = predictions.samples.rename({"sample": "frame"})
    samples = pairs.select("sample", "frame").join(frames, "frame", maintain_order="left")
    return replace(predictions, samples=samples.drop("frame"))


class _Vehicle:
    """The transforms (N, 4, 4) between the frames, at some `PAIRS`. None changes nothing."""

    def __init__(
        self, truth: BoxTable, pairs: pl.DataFrame, poses: Poses | None, settings: LogSettings
    ) -> None:
        self._samples, self._poses = truth.samples, poses
        self._truth_frame, self._prediction_frame = settings.frames
        stated = "ego_x" in truth.samples
        if poses and stated:
            raise InputError(f"{truth.path} has ego poses of its own. Leave out those or `poses`.")
        self._known = bool(poses) or (stated and "ego_yaw" in truth.samples)
        if self._truth_frame != self._prediction_frame and not self._known:
            raise InputError(
                f"The truth is in the {self._truth_frame} frame and the predictions are in the "
                f"{self._prediction_frame} frame, so the vehicle's poses are needed. Give the "
                "setting poses, or ego_x, ego_y and ego_yaw in the truth. If both tables are in "
                "one frame, set truth_frame and prediction_frame alike."
            )
        self.findings = []
        if poses:  # The table is read once, for every moment that may be asked for.
            sides = (truth.samples, pairs, pairs.with_columns(time_ns="predicted_ns"))
            self._moments = pl.concat(each.select("scene", "time_ns") for each in sides).unique()
            self._found, units = poses.at(self._moments)
            self.findings.append(units)

    def placed(self, truth: BoxTable) -> BoxTable:
        """With the vehicle's pose in the truth's own frame, where that is not its origin."""
        if self._truth_frame == "ego":
            return replace(truth, samples=truth.samples.drop(*EGO, "ego_z", strict=False))
        if not self._poses:
            return truth
        poses = self._at(pairing.same_samples(truth.samples, truth.samples))
        return replace(truth, samples=truth.samples.with_columns(**as_ego_columns(poses)))

    def to_map(self, pairs: pl.DataFrame) -> Floats | None:
        """From the truth's frame."""
        return self._at(pairs) if self._truth_frame == "ego" and self._known else None

    def to_truth(self, pairs: pl.DataFrame) -> Floats | None:
        """From the predictions' frame at their own time, to the truth's at its time."""
        if self._truth_frame == self._prediction_frame and (
            self._truth_frame == "map" or not self._poses
        ):
            return None
        transforms = np.tile(np.eye(4), (pairs.height, 1, 1))
        if self._prediction_frame == "ego":
            transforms = self._at(pairs.with_columns(time_ns="predicted_ns"))
        return inverted(self._at(pairs)) @ transforms if self._truth_frame == "ego" else transforms

    def to_predictions(self, pairs: pl.DataFrame) -> Floats:
        """From the truth's frame to the predictions', both at the truth's time."""
        there = self.to_truth(pairs.with_columns(predicted_ns="time_ns"))
        return np.tile(np.eye(4), (pairs.height, 1, 1)) if there is None else inverted(there)

    def _at(self, pairs: pl.DataFrame) -> Floats:
        if self._poses:
            known, keys = self._moments.with_row_index(), self._moments.columns
            own = pairs.join(known, keys, "left", nulls_equal=True, maintain_order="left")
            return np.asarray(self._found[own["index"].to_numpy()])
        own = pairs.select("sample").join(self._samples, "sample", "left", maintain_order="left")
        return stated_poses(own)

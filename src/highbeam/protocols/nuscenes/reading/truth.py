"""Truth in the one form that shards read, and that `highbeam prepare` keeps.

`samples.parquet` has one row per sample. The labels, of every category, are in parts of consecutive
samples, so that a shard reads only those that it needs.

Truth from the nuScenes tables also has `frames.parquet`, for following a drive through time. It
holds every sample of the split's scenes, with its poses. Those outside the split come last, and
their labels are stored too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

import polars as pl
import polars.selectors as cs

from highbeam.formats.tables import OWN
from highbeam.protocols.nuscenes.columns import STORED_LABELS, STORED_SAMPLES, conform
from highbeam.schemas.checks import Finding
from highbeam.schemas.run import TRUTH_MANIFEST, Digest
from highbeam.storage import documents, files
from highbeam.storage.digests import VerifiedFolder

FORMAT_VERSION = 1

EGO_POSE, SENSOR_POSE = (
    tuple(f"{owner}_{name}" for name in ("x", "y", "z", "qw", "qx", "qy", "qz"))
    for owner in ("ego", "sensor")
)
"""The vehicle on the map, and on the vehicle the sensor whose key frames are the samples."""

_FRAME_COLUMNS = ("sample", "scene", "timestamp", "next", *EGO_POSE, *SENSOR_POSE)
_WITH_FRAMES = ("next", "lidar_points")
"""The labels' columns that are stored only beside the frames."""

_SAMPLES, _FRAMES = "samples.parquet", "frames.parquet"
_SAMPLES_PER_PART = 512


@dataclass(frozen=True)
class LabelStore:
    """`place` says where a label stands in the user's input, from its `sample` and `row`."""

    folder: VerifiedFolder
    place: pl.Expr

    def frames(self) -> pl.DataFrame | None:
        """With their `stored_index`. None for other forms of truth, and for older releases'."""
        stored = files.is_file(files.join(self.folder.path, _FRAMES))
        return _numbered(self.folder.table(_FRAMES)) if stored else None

    def read(self, stored_indices: pl.Series, columns: Sequence[str] = ()) -> pl.DataFrame:
        """The labels of some samples. `sample_index` becomes the place among `stored_indices`.

        Unless other `columns` are asked for, they have those that every form of truth gives.
        """
        chosen = pl.col("sample_index", *columns) if columns else pl.exclude(_WITH_FRAMES)
        parts = map(_part, (stored_indices // _SAMPLES_PER_PART).unique().sort())
        labels = pl.concat(self.folder.table(p, lambda rows: rows.select(chosen)) for p in parts)
        wanted = labels.filter(pl.col("sample_index").is_in(stored_indices.implode()))
        renumbered = pl.col("sample_index").replace(
            stored_indices, pl.int_range(len(stored_indices), eager=True)
        )
        return wanted.with_columns(renumbered)


@dataclass(frozen=True)
class Truth:
    """`samples` are `STORED_SAMPLES` with their `stored_index`, in the truth's order.

    `custom_split` is set where the devkit would break ties by that order. `named_splits` are those
    of the data set's own `splits.json`.
    """

    samples: pl.DataFrame
    labels: LabelStore
    findings: Sequence[Finding] = ()
    split: str | None = None
    custom_split: bool = False
    partial: bool = False
    named_splits: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class TruthManifest:
    """`truth.json`."""

    format_version: int
    highbeam_version: str
    run_id: str
    split: str | None
    custom_split: bool
    partial: bool
    samples: int
    named_splits: dict[str, list[str]]
    findings: list[Finding]
    files: list[str]
    digests: dict[str, Digest] = field(default_factory=dict)
    """By file name. Truth that the first release prepared has none."""


def place_in(name: str) -> pl.Expr:
    """Where a box of a JSON input stands."""
    return pl.format("{}: sample {}, box {}", pl.lit(name), "sample", "row")


def store_truth(
    samples: pl.DataFrame,
    labels: pl.DataFrame,
    folder: str,
    place: pl.Expr,
    frames: pl.DataFrame | None = None,
) -> Truth:
    """Writes the truth to `folder`. A sample's labels keep their order.

    `frames` begin with the `samples`, and the labels' `sample_index` then counts among them.
    """
    further, count = cs.starts_with(OWN), samples.height
    if frames is not None:
        files.write(files.join(folder, _FRAMES), frames.select(_FRAME_COLUMNS))
        further, count = cs.by_name(_WITH_FRAMES), frames.height
    labels = conform(labels, STORED_LABELS).with_columns(
        *labels.select(further),
        pl.col("vx", "vy").fill_null(float("nan")),
        pl.col("attribute").fill_null(""),
    )
    labels = labels.sort("sample_index", maintain_order=True)
    starts = pl.Series(range(0, count + _SAMPLES_PER_PART, _SAMPLES_PER_PART))
    edges = labels["sample_index"].search_sorted(starts, side="left")
    for number in range(len(edges) - 1):
        files.write(files.join(folder, _part(number)), labels[edges[number] : edges[number + 1]])
    samples = conform(samples, STORED_SAMPLES)
    files.write(files.join(folder, _SAMPLES), samples)
    return Truth(_numbered(samples), working_labels(folder, place))


def working_labels(folder: str, place: pl.Expr) -> LabelStore:
    """The labels that this run has just stored in `folder`, which have no digests to verify."""
    return LabelStore(VerifiedFolder(folder, {}, "Run again."), place)


def describe_truth(truth: Truth, run_id: str, digests: dict[str, Digest]) -> TruthManifest:
    """The manifest that turns the folder of a stored truth into prepared truth."""
    return TruthManifest(
        format_version=FORMAT_VERSION,
        highbeam_version=version("highbeam"),
        run_id=run_id,
        split=truth.split,
        custom_split=truth.custom_split,
        partial=truth.partial,
        samples=truth.samples.height,
        named_splits=dict(truth.named_splits),
        findings=list(truth.findings),
        files=list(digests),
        digests=digests,
    )


def is_prepared(path: str) -> bool:
    return files.is_file(files.join(path, TRUTH_MANIFEST))


def read_manifest(folder: str) -> TruthManifest:
    return documents.read_versioned(
        files.join(folder, TRUTH_MANIFEST), TruthManifest, FORMAT_VERSION
    )


def load_prepared(folder: str) -> Truth:
    manifest = read_manifest(folder)
    stored = VerifiedFolder(folder, manifest.digests, "Prepare the truth again, with --overwrite.")
    return Truth(
        _numbered(stored.table(_SAMPLES)),
        LabelStore(stored, place_in(folder)),
        manifest.findings,
        manifest.split,
        manifest.custom_split,
        manifest.partial,
        manifest.named_splits,
    )


def _numbered(samples: pl.DataFrame) -> pl.DataFrame:
    return samples.with_columns(stored_index=pl.int_range(pl.len(), dtype=pl.Int64))


def _part(number: int) -> str:
    return f"labels/part-{number:05d}.parquet"

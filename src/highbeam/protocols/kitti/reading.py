"""Which frames a KITTI run scores, and their files."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import polars as pl

from highbeam.formats.sample_folders import extension, files_by_sample
from highbeam.formats.splits import read_split
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.drives import find_drives
from highbeam.protocols.kitti.object_files import read_objects
from highbeam.quality.coverage import cover_files
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_FRAMES_A_SHARD = 1_000
_RESULT_BYTES_A_SHARD = 4 << 20
_FILES_TO_WEIGH = 16
_LABEL_FOLDERS = ("label_2", "training/label_2")


class Frame(NamedTuple):
    sample: str
    labels: str
    results: str | None


def sources(job: Job[kitti.KittiSettings]) -> dict[str, list[str]]:
    """A data root also holds images and point clouds, which are not even listed."""
    return job.sources() | {"truth": [_frame_folder(job.required_truth, *_LABEL_FOLDERS)]}


def scored_labels(job: Job[kitti.KittiSettings]) -> set[str]:
    labels, wanted = _labelled_frames(job)
    return {labels[name] for name in wanted if name in labels}


def plan_frames(job: Job[kitti.KittiSettings]) -> Plan:
    labels, wanted = _labelled_frames(job)
    results = _frame_files(job.predictions, "data")
    coverage = cover_files(job, wanted, labels, results)
    frames = [Frame(name, labels[name], results.get(name)) for name in coverage.samples]
    shards = job.cut(frames, _frames_a_shard(list(results.values())))
    return Plan(shards, coverage.findings, partial=coverage.partial)


def read_frames(job: Job[kitti.KittiSettings], frames: Sequence[Frame]) -> Batch:
    samples, label_files, result_files = zip(*frames, strict=True)
    labels, in_labels = read_objects(label_files, kitti.LABEL_NUMBERS, kitti.MAX_LABELS_A_FRAME)
    results, in_results = read_objects(
        result_files, kitti.RESULT_NUMBERS, kitti.MAX_DETECTIONS_A_FRAME
    )
    if job.settings.truncation == "ignored":
        labels = labels.with_columns(truncation=0.0)
    described = pl.DataFrame({"sample": samples})
    if job.settings.drives:
        described = described.with_columns(find_drives(job.settings.drives, described["sample"]))
    return Batch(described, labels, results, [*in_labels, *in_results])


def _labelled_frames(job: Job[kitti.KittiSettings]) -> tuple[dict[str, str], list[str]]:
    """Every label file by its frame, and the frames of the split, or without one all of those."""
    labels = _frame_files(job.required_truth, *_LABEL_FOLDERS)
    if not labels:
        raise InputError(f"{job.truth} holds no label file such as 000123.txt. Give label_2.")
    return labels, _split_frames(job.split, labels) if job.split else list(labels)


def _frame_files(path: str, *usual_folders: str) -> dict[str, str]:
    return files_by_sample(_frame_folder(path, *usual_folders), {".txt"}, nested=False)


def _frame_folder(path: str, *usual_folders: str) -> str:
    """The first of the usual folders below `path` that has text files of its own, or `path`."""
    for folder in (files.join(path, name) for name in usual_folders):
        names = (files.relative(file.path, folder) for file in files.list_files(folder))
        if any("/" not in name and extension(name) == ".txt" for name in names):
            return folder
    return path


def _split_frames(split: str, labels: Mapping[str, str]) -> list[str]:
    """A spreadsheet drops the zeros of 000123, and a folder listing adds `.txt`."""
    names = (name.removesuffix(".txt") for name in read_split(split))
    padded = (n.zfill(6) if n not in labels and n.isdigit() else n for n in names)
    return list(dict.fromkeys(padded))


def _frames_a_shard(results: Sequence[str]) -> float:
    """Fewer where frames have many detections, so that a worker's memory stays flat."""
    weighed = results[:: max(len(results) // _FILES_TO_WEIGH, 1)]
    mean_bytes = fmean([1, *(files.stat(path).size for path in weighed)])
    return min(_FRAMES_A_SHARD, _RESULT_BYTES_A_SHARD / mean_bytes)


def write_results(folder: str, by_frame: Mapping[str, pl.DataFrame]) -> None:
    """Tables with the columns of a result line, as result files."""
    unknown = {"truncation": pl.lit(-1), "occlusion": pl.lit(-1), "alpha": pl.lit(kitti.NO_ALPHA)}
    for frame, rows in by_frame.items():
        if not re.fullmatch(r"\w[\w.-]*", frame):
            raise InputError(f"{frame!r} is no frame id. Give the label file's name, as in 000123.")
        lines = ""
        if rows.height:
            rows = rows.with_columns(**{k: v for k, v in unknown.items() if k not in rows})
            if absent := [name for name in ("type", *kitti.RESULT_NUMBERS) if name not in rows]:
                raise InputError(f"The predictions of {frame} lack {', '.join(absent)}.")
            rows = rows.select("type", pl.col(kitti.RESULT_NUMBERS).cast(pl.Float64, strict=False))
            lines = rows.write_csv(include_header=False, separator=" ", null_value="null")
        files.write(files.join(folder, f"{frame}.txt"), lines.encode())

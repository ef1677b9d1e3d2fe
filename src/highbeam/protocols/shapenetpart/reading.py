"""ShapeNetPart's release: a text file a shape, and predictions under the same relative names."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace

from highbeam.comparison.truth_digest import digest, with_digests
from highbeam.formats.distinct_files import distinct_files
from highbeam.formats.point_values import read_array, read_column
from highbeam.formats.sample_folders import extension, files_by_sample
from highbeam.formats.splits import read_split
from highbeam.protocols.sample_files import SampleFiles, plan_files
from highbeam.protocols.shapenetpart.scores import tabulate
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.protocols.shapenetpart.shapes import PartCounter, Shape
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_SHAPES_PER_SHARD = 400
_FOLDERS_SEARCHED = 32
_NOT_SHAPES = ("synsetoffset2category", "readme")


def scored_shapes(job: Job[ShapeNetPartSettings]) -> set[str]:
    """The files of the truth that count: the shapes, and the split, which may lie among them."""
    truth, listed = _labelled_shapes(job)
    shapes = {truth[name] for name in listed or truth if name in truth}
    return shapes if job.split is None else {*shapes, _split_file(job)}


def plan_shapes(job: Job[ShapeNetPartSettings]) -> Plan:
    truth, listed = _labelled_shapes(job)
    predicted = _shape_files(job.predictions, [".txt", ".npy"])
    links = _shape_files(job.required_truth, [".txt"]).keys() - truth.keys()
    predicted = {name: path for name, path in predicted.items() if name not in links}
    return plan_files(job, truth, predicted, listed, _SHAPES_PER_SHARD)


def _labelled_shapes(job: Job[ShapeNetPartSettings]) -> tuple[dict[str, str], list[str] | None]:
    """Every truth file by its shape, and the shapes of the split."""
    truth = _shape_files(job.required_truth, [".txt"])
    if job.split is None:
        distinct = set(distinct_files(list(truth.values()), meaning=str))
        return {name: path for name, path in truth.items() if path in distinct}, None
    return truth, sorted({_shape_of(entry, truth) for entry in read_split(_split_file(job))})


def _shape_of(entry: str, truth: Collection[str]) -> str:
    """The shape whose name is the longest ending of a split's entry, or else the entry.

    The release's entries have a folder too many: `shape_data/02691156/d4d61a35e8b568fb`.
    """
    name = entry.replace("\\", "/").removesuffix(".txt")
    steps = name.split("/")[-_FOLDERS_SEARCHED:]
    endings = ("/".join(steps[start:]) for start in range(len(steps)))
    return next((ending for ending in endings if ending in truth), name)


def read_shapes(job: Job[ShapeNetPartSettings], shapes: Sequence[SampleFiles]) -> Batch:
    """Reduces each shape to the points of its parts as it is read."""
    counter, counts, digests = PartCounter(job.settings), {}, []
    for paths in shapes:
        if counted := counter.count(shape := _read_shape(paths)):
            counts[paths.sample] = counted
            digests.append(digest(shape.truth.astype("<i2")))
    batch = tabulate(counts).noting(*counter.findings())
    return replace(batch, samples=with_digests(batch.samples, digests))


def _read_shape(shape: SampleFiles) -> Shape:
    prediction = None
    if path := shape.predictions:
        prediction = read_array(path) if extension(path) == ".npy" else read_column(path)
        if prediction.shape[1:] == (1,):
            prediction = prediction[:, 0]
    return Shape(read_column(shape.truth, last_of_many=True), prediction, shape.truth, path or "")


def _shape_files(path: str, extensions: Collection[str]) -> dict[str, str]:
    return {
        sample: file
        for sample, file in files_by_sample(path, extensions, nested=True).items()
        if posixpath.basename(sample).lower() not in _NOT_SHAPES
    }


def _split_file(job: Job[ShapeNetPartSettings]) -> str:
    """A split is a file, or the name of one of the release's own lists."""
    released = files.join(
        job.required_truth, "train_test_split", f"shuffled_{job.split}_file_list.json"
    )
    for path in (str(job.split), released):
        if files.is_file(path):
            return path
    raise InputError(f"--split {job.split}: there is no such file, and no {released}.")

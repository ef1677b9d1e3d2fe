"""ShapeNetPart's release: a text file a shape, and predictions under the same relative names."""

import posixpath
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from highbeam.metrics.coverage import cover
from highbeam.metrics.parts.iou import tabulate
from highbeam.metrics.parts.shapes import PartCounter, Shape
from highbeam.readers.point_values import read_array, read_column
from highbeam.readers.sample_files import extension, files_by_sample
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.schemas.shapenetpart import ShapeNetPartSettings
from highbeam.storage import files

_SHAPES_PER_SHARD = 400
_MAX_SPLIT_BYTES = 64 << 20
_NOT_SHAPES = ("synsetoffset2category", "readme")


class ShapeFiles(NamedTuple):
    sample: str
    truth: str
    prediction: str | None


def plan_shapes(job: Job[ShapeNetPartSettings]) -> Plan:
    truth = _shape_files(job.required_truth, [".txt"])
    predicted = _shape_files(job.predictions, [".txt", ".npy"])
    expected = list(truth) if job.split is None else read_shape_list(_split_file(job), truth)
    coverage = cover(expected, predicted, job.settings.missing_samples, job.predictions)
    shapes = [ShapeFiles(name, truth[name], predicted.get(name)) for name in coverage.samples]
    return Plan(job.cut(shapes, _SHAPES_PER_SHARD), coverage.findings, partial=coverage.partial)


def read_shape_list(path: str, truth: Collection[str]) -> list[str]:
    """The shapes of a JSON list of names such as `shape_data/02691156/d4d61a35e8b568fb`.

    An entry means the shape whose name is its longest ending, so that leading folders may differ.
    """
    try:
        entries = msgspec.json.decode(files.read_text(path, _MAX_SPLIT_BYTES), type=list[str])
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a JSON list of the shapes' names: {error}.") from None
    shapes: dict[str, str | None] = {}
    for entry in entries:
        steps = entry.replace("\\", "/").removesuffix(".txt").split("/")[-32:]
        endings = ("/".join(steps[start:]) for start in range(len(steps)))
        shapes[entry] = next((ending for ending in endings if ending in truth), None)
    if absent := [entry for entry, shape in shapes.items() if shape is None]:
        raise InputError(
            f"{path}: {len(absent)} of its {len(shapes)} shapes have no truth file, such as "
            f"{absent[0][:100]!r}. Give as --truth the folder that holds the categories' folders."
        )
    return sorted(set(filter(None, shapes.values())))


def read_shapes(job: Job[ShapeNetPartSettings], shapes: Sequence[ShapeFiles]) -> Batch:
    """Reduces each shape to the points of its parts as it is read."""
    counter = PartCounter(job.settings)
    counts = {shape.sample: counter.count(_read_shape(shape)) for shape in shapes}
    sound = {sample: each for sample, each in counts.items() if each is not None}
    return tabulate(sound).noting(*counter.findings())


def _read_shape(shape: ShapeFiles) -> Shape:
    prediction = None
    if path := shape.prediction:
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

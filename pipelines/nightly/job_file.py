"""A nightly file, and the predictions that its patterns lead to."""

import datetime
import re
from difflib import get_close_matches

from highbeam.formats.configuration import beside, folder_of, read_mapping
from highbeam.schemas.errors import InputError
from highbeam.schemas.nightly import AUTOMATIC, DATE_FIELD, Model, Nightly
from highbeam.storage import files

_PATH = re.compile(r"/|\.[A-Za-z]+$")
_OTHER_DATE = re.compile(r"\d{1,4}([-./ ])(\d\d?|[A-Za-z]{3,9})\1\d{1,4}")


def read_nightly(path: str) -> Nightly:
    """The file's content, with `output` and `runner_config` located.

    Paths are relative to the file, since a scheduler starts in a folder of its own choosing.
    """
    nightly, folder = Nightly.parse(read_mapping(path), path), folder_of(path)
    output, runner = beside(folder, nightly.output), _name_or_file(folder, nightly.runner_config)
    return nightly.model_copy(update={"output": output, "runner_config": runner})


def locate_inputs(model: Model, source: str, date: datetime.date) -> Model:
    """A model of the file `source`, with that date's absolute paths. This may look into buckets."""
    folder = folder_of(source)
    literal = folder.replace("{", "{{").replace("}", "}}")  # It becomes part of a pattern.
    paths = {
        "predictions": beside(literal, str(model.predictions)),
        "truth": model.truth and beside(folder, on_date(model.truth, date)),
        "config": model.config and beside(folder, model.config),
        "expectations": [beside(folder, path) for path in model.expectations],
        "split": _name_or_file(folder, model.split),
    }
    if isinstance(model.baseline, str) and model.baseline not in AUTOMATIC:
        paths["baseline"] = pinned = beside(folder, model.baseline)
        misspelt = get_close_matches(model.baseline.lower(), AUTOMATIC, cutoff=0.5)
        if misspelt and "/" not in model.baseline and not files.list_files(pinned):
            raise InputError(
                f"baseline {model.baseline!r} is no run. Did you mean {misspelt[0]!r}?"
            )
        if _OTHER_DATE.fullmatch(model.baseline) and not files.list_files(pinned):
            raise InputError(f"baseline {model.baseline!r} is no run. Write a date as YYYY-MM-DD.")
    return model.model_copy(update=paths)


def on_date(path: str, date: datetime.date) -> str:
    """Fills in `{date}`. Any other braces are part of the path."""
    return DATE_FIELD.sub(lambda field: format(date, field[1] or ""), path)


def find_predictions(model: Model, date: datetime.date) -> str:
    """The one file or folder of that date. Only `*` is a wildcard, within one name."""
    pieces = [
        piece.format(date=date, model=model.name) for piece in str(model.predictions).split("*")
    ]
    wanted = "*".join(pieces)
    if len(pieces) == 1:
        found = {wanted} if files.is_file(wanted) or files.list_files(wanted) else set()
    else:
        pattern = re.compile("[^/]*".join(map(re.escape, pieces)) + "(?=/|$)")
        below = files.list_files(pieces[0].rpartition("/")[0])
        found = {match[0] for file in below if (match := pattern.match(file.path))}
    if not found:
        raise FileNotFoundError(wanted)
    if len(found) > 1:
        first, second, *_ = sorted(found)
        raise InputError(
            f"{wanted} matches {len(found)} paths, such as {first} and {second}. "
            "Narrow the pattern to one."
        )
    return found.pop()


def _name_or_file(folder: str, value: str | None) -> str | None:
    """A bare word, such as `val` or `flink`, is a name unless the folder has such a file."""
    if value is None:
        return None
    path = beside(folder, value)
    return path if _PATH.search(value) or files.is_file(path) else value

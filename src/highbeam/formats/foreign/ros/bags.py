"""Finding bags, and reading their messages one at a time."""

import posixpath
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader

from highbeam.formats.foreign.recognition import BAG_FILES
from highbeam.formats.foreign.ros.definitions import humble_types
from highbeam.schemas.errors import InputError
from highbeam.storage import files


def find_bags(path: str) -> dict[str, str]:
    """By name. A bag is a folder with a `metadata.yaml`, or a file that is in no such folder."""
    if files.is_remote(path):
        raise InputError(f"{path} is in a bucket. Copy or mount it, since bags are read from disk.")
    paths = [file.path for file in files.files_at(path)]
    folders = {posixpath.dirname(each) for each in paths if each.endswith("/metadata.yaml")}
    loose = (e for e in paths if e.endswith(BAG_FILES) and posixpath.dirname(e) not in folders)
    found: dict[str, str] = {}
    for bag in sorted([*folders, *loose]):
        name = posixpath.basename(bag) if bag == path else files.relative(bag, path)
        name = name if bag in folders else posixpath.splitext(name)[0]
        if found.setdefault(name, bag) != bag:
            raise InputError(f"{found[name]} and {bag} are both scene {name}. Keep one of them.")
    if not found:
        raise InputError(
            f"{path} is not a bag. Give a folder with a metadata.yaml, a .mcap or .db3 file, or a "
            "folder of bags."
        )
    return found


@dataclass(frozen=True)
class Bag:
    path: str
    reader: AnyReader

    def has_definitions(self) -> bool:
        return any(each.msgdef.data for each in self.reader.connections)

    def topics(self, types: Collection[str]) -> dict[str, str]:
        """The type of each topic that has messages of one of `types`."""
        connections = self.reader.connections
        return {c.topic: c.msgtype for c in connections if c.msgtype in types and c.msgcount}

    def messages(self, topic: str) -> Generator[tuple[str, Any], None, None]:
        """Each message of a topic as it was recorded, after the words that say where it is."""
        own = [each for each in self.reader.connections if each.topic == topic]
        if (kind := own[0].msgtype) not in self.reader.typestore.fielddefs:
            raise InputError(
                f"{self.path} does not define {kind}, the type of {topic}. Rewrite it as MCAP with "
                "`ros2 bag convert`, where that type is installed."
            )
        place, count = f"{self.path}, {topic}", 0
        with _reading(place):
            for count, (connection, _, data) in enumerate(self.reader.messages(own), 1):
                here = f"{place}, message {count}"
                with _reading(here):
                    message = self.reader.deserialize(data, connection.msgtype)
                yield here, message
        if count < (stated := sum(each.msgcount for each in own)):
            raise InputError(
                f"{place} has {count:,} of the {stated:,} messages that the bag lists. Mend the "
                "bag with `ros2 bag reindex` or `mcap recover`."
            )


@contextmanager
def open_bag(path: str) -> Iterator[Bag]:
    with ExitStack() as stack:
        with _reading(path):
            reader = stack.enter_context(AnyReader([Path(path)], default_typestore=humble_types()))
        yield Bag(path, reader)


def time_ns(header: Any) -> int:
    """When the data was measured. The time at which a bag recorded it is later."""
    return int(header.stamp.sec * 1_000_000_000 + header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """tf takes `/map` for `map`."""
    return frame_id.removeprefix("/")


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # SQLite, each decompressor and each parser have their own errors.
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"{place} cannot be read: {cause}. It may be cut short, damaged, or of another version "
            "of its messages."
        ) from None

"""Where a frame's masks are, in any of the three layouts, and how to read them."""

import base64
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import msgspec
from numpy.typing import NDArray

from highbeam.formats.json_members import JsonFile, Member
from highbeam.formats.png import MAX_PNG_BYTES, decode_mask, decode_red
from highbeam.protocols.lyft.settings import CLASSES
from highbeam.schemas.errors import InputError
from highbeam.storage import files


class Mask(NamedTuple):
    """(height, width) values, and the file and place that they came from."""

    values: NDArray[Any]
    source: str


class JsonFrame(msgspec.Struct, frozen=True, tag=True):
    """A member of an answer key or a submission."""

    file: JsonFile
    member: Member

    @property
    def name(self) -> str:
        return self.member.key

    def read(self) -> list[Mask]:
        place = f"{self.file.name}, frame {self.name}"
        (text,) = self.file.read([self.member])
        try:
            encoded = msgspec.json.decode(text, type=tuple[str, str])
            contents = [base64.b64decode(each) for each in encoded]
        except ValueError as error:
            raise InputError(f"{place} is not two base64 texts: {error}") from None
        sources = [f"{place}, {name}" for name in CLASSES]
        return [
            Mask(decode_mask(content, source), source)
            for content, source in zip(contents, sources, strict=True)
        ]


class MaskFiles(msgspec.Struct, frozen=True, tag=True):
    """A PNG in `car/`, and the one of the same name in `road/`."""

    name: str
    paths: tuple[str, ...]

    def read(self) -> list[Mask]:
        return [
            Mask(decode_mask(files.read_bytes(path, MAX_PNG_BYTES), path), path)
            for path in self.paths
        ]


class CarlaLabel(msgspec.Struct, frozen=True, tag=True):
    name: str
    path: str

    def read(self) -> Mask:
        return Mask(decode_red(files.read_bytes(self.path, MAX_PNG_BYTES), self.path), self.path)


Masks: TypeAlias = JsonFrame | MaskFiles
Truth: TypeAlias = JsonFrame | MaskFiles | CarlaLabel


@dataclass(frozen=True)
class Frame:
    """`row` is the frame's place in the truth. Without a `prediction` it is scored as empty."""

    sample: str
    row: int
    truth: Truth
    prediction: Masks | None

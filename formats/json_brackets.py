"""The outline of a byte range of JSON, found without parsing it.

A range that starts in mid-file does not know whether it starts inside a string, nor how deep. So
it is outlined for both cases, at depths relative to its start. Walking the ranges in order then
settles both, exactly and for any layout.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.storage import files

MAX_GAP_BYTES = 1 << 16
"""The most text between two members: a comma, a key and white space."""

_BLOCK_BYTES = 1 << 18  # Small enough for the passes over a block to stay in the cache.
_QUOTE = ord('"')


class Bracket(NamedTuple):
    """`depth` is that outside the bracket. `gap` is the text since the bracket before, if known."""

    offset: int
    depth: int
    opens: bool
    gap: bytes | None = None


class Outline(NamedTuple):
    """`shallowest` holds the brackets that no earlier one in the range lies outside of."""

    shallowest: list[Bracket]
    final_depth: int
    greatest_depth: int


class RangeOutline(NamedTuple):
    from_outside_string: Outline
    from_inside_string: Outline
    odd_quotes: bool


def outline_range(path: str, start: int, stop: int, *, every_member: bool) -> RangeOutline:
    """Without `every_member`, only the first and last closing bracket of each depth are listed."""
    text = files.read_range(path, start, stop)
    offsets, steps, odd_before, odd_quotes = _brackets(_hide_escapes(text, _escaped(path, start)))
    outlines = (
        _outline(text, start, offsets[structural], steps[structural], every_member)
        for structural in (~odd_before, odd_before)
    )
    return RangeOutline(next(outlines), next(outlines), odd_quotes)


def settle(ranges: Iterable[RangeOutline]) -> Iterator[Outline]:
    """Each range's true outline, at depths relative to the start of the first."""
    depth, in_string = 0, False
    for each in ranges:
        outline = each.from_inside_string if in_string else each.from_outside_string
        yield Outline(
            [Bracket(at, depth + down, opens, gap) for at, down, opens, gap in outline.shallowest],
            depth + outline.final_depth,
            depth + outline.greatest_depth,
        )
        depth += outline.final_depth
        in_string ^= each.odd_quotes


def _escaped(path: str, offset: int) -> bool:
    """Whether an odd run of backslashes ends just before `offset`."""
    run = 0
    while offset > 0:
        before = files.read_range(path, max(offset - 4096, 0), offset)
        run += len(before) - len(rest := before.rstrip(b"\\"))
        offset = 0 if rest else offset - len(before)
    return run % 2 == 1


def _hide_escapes(text: bytes, first_is_escaped: bool) -> bytes:
    if first_is_escaped:
        text = b"_" + text[1:]
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _brackets(text: bytes) -> tuple[NDArray[np.int64], NDArray[np.int8], NDArray[np.bool_], bool]:
    """Each bracket's offset, its step in depth, and whether an odd number of quotes precedes it."""
    characters = np.frombuffer(text, np.uint8)
    offsets, quote_bits = [np.empty(0, np.int64)], []
    for start in range(0, len(text), _BLOCK_BYTES):
        block = characters[start : start + _BLOCK_BYTES]
        folded = block | 0x20  # Turns square brackets into braces.
        offsets.append(start + np.flatnonzero((folded == ord("{")) | (folded == ord("}"))))
        quote_bits.append(np.packbits(block == _QUOTE, bitorder="little"))
    packed = np.concatenate([*quote_bits, np.zeros(8 + -sum(map(len, quote_bits)) % 8, np.uint8)])
    # A running XOR over the quotes' bits, 64 at a time, leaves 1 wherever their count is odd.
    odd = packed.view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> np.uint64(63))
    at = np.concatenate(offsets)
    steps = (characters[at] & 2).view(np.int8) - np.int8(1)  # Only [ and { have that bit.
    odd_before = (packed[at >> 3] >> (at.astype(np.uint8) & 7)) & 1
    return at, steps, odd_before.view(np.bool_), bool(odd[-1])


def _outline(
    text: bytes, start: int, offsets: NDArray[np.int64], steps: NDArray[np.int8], every_member: bool
) -> Outline:
    if not len(offsets):
        return Outline([], 0, 0)
    after = np.cumsum(steps, dtype=np.int32)
    opens = steps > 0
    depths = after - opens
    chosen = np.flatnonzero(depths == np.minimum.accumulate(np.minimum(depths, 0)))
    if not every_member:
        chosen = chosen[~opens[chosen]]
        _, first = np.unique(depths[chosen], return_index=True)
        _, last = np.unique(depths[chosen][::-1], return_index=True)
        chosen = np.union1d(chosen[first], chosen[::-1][last])

    def bracket(index: int) -> Bracket:
        at, previous = int(offsets[index]), int(offsets[index - 1])
        known = opens[index] and index > 0 and at - previous <= MAX_GAP_BYTES
        gap = text[previous + 1 : at] if known else None
        return Bracket(start + at, int(depths[index]), bool(opens[index]), gap)

    return Outline([bracket(index) for index in chosen.tolist()], int(after[-1]), int(after.max()))

"""Fingerprints of a run's inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import xxhash

from highbeam.schemas.errors import InputError
from highbeam.schemas.run import Fingerprint
from highbeam.schemas.survey import Pending, Survey, together
from highbeam.storage import files

Sources = Mapping[str, Sequence[str]]
"""Files and folders, by their role in the run."""

_Block = tuple[str, int, int]
_BLOCK_BYTES = 4 << 20
_TASK_BYTES = 128 << 20


def input_files(paths: Sequence[str], output: str) -> list[files.File]:
    """The files at `paths`. The run's own folder is no input, even where it lies inside one."""
    own = files.join(output, "")
    return [
        file
        for path in paths
        for file in files.files_at(path)
        if not (output.startswith(files.join(path, "")) and file.path.startswith(own))
    ]


def stamps(sources: Sources, output: str) -> dict[str, str]:
    """A quick digest of each path's names, sizes and dates, which shows a change in mid-run."""
    return {path: _stamp(path, output) for paths in sources.values() for path in paths}


def require_unchanged(began_with: Mapping[str, str], output: str) -> None:
    """Refuses a result whose inputs no longer have the stamps that the run began with."""
    for path, stamp in began_with.items():
        with suppress(InputError):  # It is gone.
            if _stamp(path, output) == stamp:
                continue
        raise InputError(f"{path} changed while it was being read. Run again once it is whole.")


def _stamp(path: str, output: str) -> str:
    return xxhash.xxh3_64_hexdigest(repr(input_files([path], output)).encode())


def fingerprint(sources: Sources, output: str) -> Pending[dict[str, Fingerprint]]:
    """Digests the content of every source, in one round of workers."""
    surveys = [_fingerprint(paths, input_files(paths, output)) for paths in sources.values()]
    return together(*surveys, then=lambda *found: dict(zip(sources, found, strict=True)))


def _fingerprint(paths: Sequence[str], found: list[files.File]) -> Survey[Fingerprint]:
    count, size = len(found), sum(file.size for file in found)
    return Survey(
        [partial(_digest, blocks) for blocks in _tasks(found)],
        lambda parts: Fingerprint(
            list(paths), count, size, f"xxh3:{xxhash.xxh3_128_hexdigest(b''.join(parts))}"
        ),
    )


def _tasks(found: list[files.File]) -> Iterator[list[_Block]]:
    blocks: list[_Block] = []
    size = 0
    for file in found:
        for start in range(0, max(file.size, 1), _TASK_BYTES):
            stop = min(start + _TASK_BYTES, file.size)
            blocks.append((file.path, start, stop))
            if (size := size + stop - start) >= _TASK_BYTES:
                yield blocks
                blocks, size = [], 0
    yield blocks


def _digest(blocks: list[_Block]) -> bytes:
    digest = xxhash.xxh3_128()
    for path, start, stop in blocks:
        digest.update((stop - start).to_bytes(8))
        with files.open_file(path) as stream:
            stream.seek(start)
            for offset in range(start, stop, _BLOCK_BYTES):
                digest.update(stream.read(min(_BLOCK_BYTES, stop - offset)))
    return digest.digest()

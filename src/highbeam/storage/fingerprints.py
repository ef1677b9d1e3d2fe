"""Fingerprints of a run's inputs."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import xxhash

from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, Round, together
from highbeam.schemas.run import Fingerprint
from highbeam.storage import files
from highbeam.storage.threads import for_each

Sources = Mapping[str, Sequence[str]]
"""Files and folders, by their role in the run."""

_Block = tuple[str, int, int]
_BLOCK_BYTES = 4 << 20
_TASK_BYTES = 128 << 20
_SMALL_BYTES = 256 << 10


def input_files(paths: Sequence[str], output: str) -> list[files.File]:
    """The files at all the `paths`, in order."""
    return list(chain(*for_each(partial(_files_at, output), paths)))


def list_inputs(sources: Sources, output: str) -> dict[str, list[files.File]]:
    """The files at each path of the `sources`."""
    paths = list(chain(*sources.values()))
    return dict(zip(paths, for_each(partial(_files_at, output), paths), strict=True))


def _files_at(output: str, path: str) -> list[files.File]:
    """The run's own folder, `output`, is no input, even where it lies inside one."""
    found = files.files_at(path)
    if not output.startswith(files.join(path, "")):
        return found
    own = files.join(output, "")
    return [file for file in found if not file.path.startswith(own)]


def stamps(listed: Mapping[str, list[files.File]]) -> dict[str, str]:
    """A quick digest of each path's names, sizes and dates, which shows a change in mid-run."""
    return {path: _stamp(found) for path, found in listed.items()}


def require_unchanged(began_with: Mapping[str, str], output: str) -> None:
    """Refuses a result whose inputs no longer have the stamps that the run began with."""

    def changed(path: str) -> bool:
        with suppress(InputError):
            return _stamp(_files_at(output, path)) != began_with[path]
        return True  # It is gone.

    for path, differs in zip(began_with, for_each(changed, began_with), strict=True):
        if differs:
            raise InputError(f"{path} changed while it was being read. Run again once it is whole.")


def _stamp(found: list[files.File]) -> str:
    return xxhash.xxh3_64_hexdigest(repr(found).encode())


def fingerprint_job(
    benchmark: Benchmark[Any], job: Job[Any], output: str
) -> Pending[dict[str, Fingerprint]]:
    """The fingerprints that a run of `job` records."""
    return fingerprint(benchmark.sources(job), output, benchmark.scored_truth(job))


def fingerprint(
    sources: Sources, output: str, scored_truth: Container[str] | None = None
) -> Pending[dict[str, Fingerprint]]:
    """Digests the content of every source, in one round of workers."""
    found = {role: input_files(paths, output) for role, paths in sources.items()}
    if scored_truth is not None:
        found["truth"] = [file for file in found["truth"] if file.path in scored_truth]
    rounds = [_fingerprint(paths, found[role]) for role, paths in sources.items()]
    return together(*rounds, then=lambda *each: dict(zip(sources, each, strict=True)))


def _fingerprint(paths: Sequence[str], found: list[files.File]) -> Round[Fingerprint]:
    count, size = len(found), sum(file.size for file in found)
    return Round(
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
            size += stop - start
            if size >= _TASK_BYTES:
                yield blocks
                blocks, size = [], 0
    yield blocks


def _digest(blocks: list[_Block]) -> bytes:
    """Small files are read ahead, and enter the digest in their order like the others."""
    digest = xxhash.xxh3_128()
    for (_, start, stop), pieces in zip(blocks, for_each(_read_ahead, blocks), strict=True):
        digest.update((stop - start).to_bytes(8))
        for piece in pieces:
            digest.update(piece)
    return digest.digest()


def _read_ahead(block: _Block) -> Iterable[bytes]:
    _, start, stop = block
    return list(_read(*block)) if stop - start <= _SMALL_BYTES else _read(*block)


def _read(path: str, start: int, stop: int) -> Iterator[bytes]:
    with files.open_file(path) as stream:
        stream.seek(start)
        for offset in range(start, stop, _BLOCK_BYTES):
            yield stream.read(min(_BLOCK_BYTES, stop - offset))

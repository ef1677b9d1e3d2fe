"""How far a run is, told through its staging folder so that it works on any runner."""

from highbeam.storage import files
from highbeam.storage.staging import Staging


def announce(staging: Staging, shards: int) -> None:
    files.write(staging.private("shard_count"), str(shards).encode())


def shard_file(staging: Staging, number: int) -> str:
    """The last file that a shard writes: its samples."""
    return staging.private("shards", f"{number:05d}.parquet")


def shards_done(staging: Staging) -> tuple[int, int] | None:
    """How many shards are done, and of how many. None while the run is being planned."""
    if not files.is_file(count := staging.private("shard_count")):
        return None
    return len(files.list_files(staging.private("shards"))), int(files.read_text(count))

"""The archives of what each release stored, which `tests/fixtures/write_release.py` writes."""

import tarfile
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = {path.name[8:-7]: path for path in sorted(FIXTURES.glob("release-*.tar.xz"))}


def contents(release):
    """Each file's bytes, by its relative path."""
    with tarfile.open(RELEASES[release]) as archive:
        files = (member for member in archive if member.isfile())
        return {each.name.removeprefix("./"): archive.extractfile(each).read() for each in files}

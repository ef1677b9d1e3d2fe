"""The installed highbeam as a source package for workers, however it was installed."""

import io
import re
import tarfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from highbeam.protocols.catalogue import GROUP

_ELSEWHERE_IN_A_CLONE = ("bridge", "pipelines", "runner_configs", "schemas", "transforms")
_SETUP = """\
from setuptools import find_namespace_packages, setup

setup(
    name="highbeam",
    version={version!r},
    install_requires={requirements!r},
    entry_points={entries!r},
    packages=find_namespace_packages(include=["highbeam*"]),
    package_data={{"": ["*"]}},
)
"""


def pack_highbeam(folder: Path) -> Path:
    """Writes `highbeam-VERSION.tar.gz`, which pins its dependencies to the launcher's versions."""
    version = metadata.version("highbeam")
    root = f"highbeam-{version}"
    ours = metadata.distribution("highbeam").entry_points.select(group=GROUP)
    entries = {GROUP: [f"{each.name} = {each.value}" for each in ours]}
    setup = _SETUP.format(version=version, requirements=_requirements(), entries=entries).encode()
    with tarfile.open(path := folder / f"{root}.tar.gz", "w:gz", dereference=True) as archive:
        member = tarfile.TarInfo(f"{root}/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
        for name, source in sorted(_sources().items()):
            archive.add(source, f"{root}/{name}")
    return path


def _sources() -> dict[str, Path]:
    """The files, by their place in a wheel. In a clone, some packages lie elsewhere."""
    sources = {}
    for package in ("highbeam", *(f"highbeam.{name}" for name in _ELSEWHERE_IN_A_CLONE)):
        spec = find_spec(package)
        for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
            for file in folder.rglob("*"):
                if file.is_file() and "__pycache__" not in file.parts:
                    name = file.relative_to(folder).as_posix()
                    sources[f"{package.replace('.', '/')}/{name}"] = file
    return sources


def _requirements() -> list[str]:
    needed = (each for each in metadata.requires("highbeam") or () if "extra ==" not in each)
    names = (re.split(r"[^\w.-]", each, maxsplit=1)[0] for each in needed)
    return [f"{name}=={metadata.version(name)}" for name in names]

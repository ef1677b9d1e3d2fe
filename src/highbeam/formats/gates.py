"""Files of regression gates, in YAML or JSON."""

from highbeam.formats.configuration import read_mapping
from highbeam.schemas.gates import Gate, GateFile


def read_gates(path: str) -> list[Gate]:
    """The list under the key `gates`. An empty one is refused, since it could never fail."""
    return GateFile.parse(read_mapping(path), path).gates

"""Configuration files, in YAML or JSON, and `KEY=VALUE` overrides."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, TypeVar

import yaml

from highbeam.schemas.errors import InputError
from highbeam.schemas.settings import Settings
from highbeam.storage import files

S = TypeVar("S", bound=Settings)

MAX_CONFIGURATION_BYTES = 1 << 20
MAX_CONFIGURATION_DEPTH = 50

_TEXT, _MERGE, _DATE = (f"tag:yaml.org,2002:{name}" for name in ("str", "merge", "timestamp"))
_OTHER_BASE = re.compile(r"[-+]?(0[0-9_]+|[0-9_]+(:[0-9]+)+(\.[0-9_]*)?)")


class _Loader(yaml.SafeLoader):
    """YAML without its silent changes to what was typed.

    It would keep the last of two equal keys, read the keys `1.10` and `no` as 1.1 and False, and
    the values `010` and `1:30` as 8 and 90. These stay text for the schema, as does a date.
    """

    def construct_document(self, node: yaml.Node) -> Any:
        _require_small(node)
        return super().construct_document(node)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(
                        f"line {key.start_mark.line + 1} repeats the key {key.value!r}"
                    )
                seen.add(key.value)
                if key.tag != _MERGE:
                    key.tag = _TEXT
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if node.tag == _DATE or _OTHER_BASE.fullmatch(node.value):
            node.tag = _TEXT
        # JSON escapes some characters as two halves, which PyYAML leaves apart.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return node


def _require_small(document: yaml.Node) -> None:
    """Applies the limits as if every alias were written out, which a few lines can make endless."""
    size, unseen = 0, [(document, 0)]
    while unseen:
        node, depth = unseen.pop()
        size += len(node.value) or 1
        if size > MAX_CONFIGURATION_BYTES or depth > MAX_CONFIGURATION_DEPTH:
            raise InputError(
                f"With its aliases (*name) written out, it is past the limit of "
                f"{MAX_CONFIGURATION_BYTES:,} bytes or of {MAX_CONFIGURATION_DEPTH} levels."
            )
        if isinstance(node, yaml.CollectionNode):
            children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            unseen += ((child, depth + 1) for child in children)


def read_mapping(path: str) -> dict[str, Any]:
    # JSON may be indented with tabs, which YAML forbids.
    document = _parse(files.read_text(path, MAX_CONFIGURATION_BYTES).expandtabs(2), path)
    if not isinstance(document, dict | None):
        raise InputError(f"{path} must hold keys and values, not a {type(document).__name__}.")
    return document or {}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as a mapping. A value is YAML, so `[0.5, 1]` is a list."""
    parsed = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write it as KEY=VALUE.")
        parsed[key.strip()] = _parse(value, f"--set {assignment}")
    return parsed


def read_settings(
    model: type[S],
    path: str | None,
    overrides: Mapping[str, Any],
    source: str | None = None,
    *,
    start: S | None = None,
) -> S:
    """The defaults or `start`, then the file, then `overrides`.

    The override `a.b` sets one entry of the mapping `a`. If the overrides come from a file too,
    that is `source`.
    """
    values = locate_paths(model, read_mapping(path), path) if path else {}
    values = (start.model_dump() if start else {}) | values
    for key, value in locate_paths(model, overrides, source).items():
        name, dot, entry = key.partition(".")
        if dot:
            entries = values.get(name, model().model_dump().get(name)) or {}
            if not isinstance(entries, dict):
                raise InputError(f"Cannot set {key}: {name} is not a mapping.")
            value = entries | {entry: value}
        values[name] = value
    return model.parse(values, f"Settings ({path})" if path else "Settings")


def locate_paths(
    model: type[Settings], values: Mapping[str, Any], source: str | None
) -> dict[str, Any]:
    """`values` with absolute paths: from the file `source`, or without one from this directory."""
    folder, located = folder_of(source) if source else "", dict(values)
    for name, value in values.items():
        if name in model.PATHS and value and isinstance(value, str):
            located[name] = beside(folder, value)
    return located


def folder_of(path: str) -> str:
    return files.absolute(path).rpartition("/")[0] + "/"


def beside(folder: str, path: str) -> str:
    """`path` made absolute, from `folder` if it is relative."""
    return files.absolute(
        path if files.is_remote(path) else os.path.join(folder, os.path.expanduser(path))
    )


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{source} is not valid YAML or JSON: {reason}") from None
    except LookupError:  # PyYAML trusts an explicit tag.
        raise InputError(f"{source} has a value that does not fit its !! tag.") from None

"""JSON, decoded by a declared layout."""

from decimal import Decimal
from functools import cache
from typing import Any

import msgspec

from highbeam.schemas.errors import InputError


def decode(text: str | msgspec.Raw, layout: Any, place: str, what: str) -> Any:
    """A number may be in quotes. A fraction of no declared type is a `Decimal`, and so exact."""
    try:
        return _decoder(layout).decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{place} is not {what}: {error}.") from None


@cache
def _decoder(layout: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(layout, strict=False, float_hook=Decimal)

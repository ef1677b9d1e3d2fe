"""PNG images as arrays, with no color management and no scaling of values."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from highbeam.schemas.errors import InputError

MAX_PIXELS = 7680 * 4320
MAX_PNG_BYTES = 128 << 20


def decode_mask(content: bytes, source: str) -> NDArray[Any]:
    """The (height, width) values: gray levels, palette indices, or the largest color channel."""
    image = _decode(content, source)
    if len(bands := image.getbands()) == 1:
        return np.asarray(image)
    channels = [np.asarray(image.getchannel(band)) for band in bands if band != "A"]
    return np.asarray(np.maximum.reduce(channels))


def decode_red(content: bytes, source: str) -> NDArray[Any]:
    """The (height, width) red channel, also through a palette. A gray image gives its levels."""
    image = _decode(content, source)
    colors = image.convert("RGBA") if image.mode == "P" else image
    return np.asarray(colors.getchannel(0) if len(colors.getbands()) > 1 else colors)


def _decode(content: bytes, source: str) -> PngImageFile:
    try:
        image = PngImageFile(io.BytesIO(content))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(
                f"{image.width} x {image.height} pixels are over the limit of {MAX_PIXELS:,}"
            )
        if any(tile.args in ("RGB;16B", "RGBA;16B", "LA;16B") for tile in image.tile):
            # Pillow would keep the high byte, which turns a mask of ones into zeros.
            raise ValueError("it has several channels of 16 bits; save it with 8")
        image.verify()  # Decoding alone skips the checksums, and `verify` uses the image up.
        image = PngImageFile(io.BytesIO(content))
        image.load()
    except (OSError, SyntaxError, ValueError, EOFError, IndexError) as error:
        raise InputError(f"{source} is not a usable PNG: {error}") from None
    return image

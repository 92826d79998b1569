"""Photos as people have them, as upright BGR arrays."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import PIL.Image
import pillow_heif
from PIL import ImageOps

from sightlist.arrays import Image
from sightlist.errors import InputError

pillow_heif.register_heif_opener()
# MAX_PIXELS stands in for Pillow's warning, and damaged metadata does not spoil a face.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

MAX_PIXELS = 120_000_000
MAX_BYTES = 400_000_000
# A large photo in one block goes back to the system. In small ones, each thread's heap keeps it.
PIL.Image.core.set_block_size(512 << 20)  # type: ignore[attr-defined]
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_TOO_LARGE = f"the photo has more than {MAX_PIXELS // 10**6} megapixels"
_BAND_PIXELS = 1_000_000
_BACKDROP = 255


@dataclass(frozen=True)
class PhotoFile:
    """One that is in memory."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


def _size(path: Path | PhotoFile) -> int:
    return path.stat().st_size if isinstance(path, Path) else len(path.content)


def check_size(path: Path | PhotoFile) -> None:
    if _size(path) > MAX_BYTES:
        raise InputError(f"the photo's file is larger than {MAX_BYTES // 10**6} MB")


@contextmanager
def opened(path: Path | PhotoFile) -> Iterator[PIL.Image.Image]:
    """Within the limits, and not yet decoded."""
    try:
        check_size(path)
        file = path if isinstance(path, Path) else io.BytesIO(path.content)
        with PIL.Image.open(file, formats=_FORMATS) as photo:
            if photo.width * photo.height > MAX_PIXELS:
                raise InputError(_TOO_LARGE)
            yield photo
    except PIL.UnidentifiedImageError:
        empty = not _size(path)
        raise InputError(
            "the file is empty" if empty else "not a photo in a known format"
        ) from None
    except PIL.Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        TypeError,
        OverflowError,
        struct.error,
    ) as error:
        reason = getattr(error, "strerror", None) or f"the photo is damaged ({str(error).strip()})"
        raise InputError(reason) from None


def pixels_in(path: Path | PhotoFile) -> int:
    with opened(path) as photo:
        return photo.width * photo.height


def read_photo(path: Path | PhotoFile) -> Image:
    """What is transparent is white, as a viewer shows it."""
    with opened(path) as photo:
        ImageOps.exif_transpose(photo, in_place=True)
        if photo.mode[0] in "IF":
            return _deep_grey(photo)
        # A band at a time: each step from Pillow's pixels to ours is a copy.
        image = np.empty((photo.height, photo.width, 3), np.uint8)
        rows = max(_BAND_PIXELS // photo.width, 1)
        for top in range(0, photo.height, rows):
            band = photo.crop((0, top, photo.width, min(top + rows, photo.height)))
            cv2.cvtColor(np.asarray(_opaque(band)), cv2.COLOR_RGB2BGR, image[top : top + rows])
        return image


def _opaque(photo: PIL.Image.Image) -> PIL.Image.Image:
    if not photo.has_transparency_data:
        return photo if photo.mode == "RGB" else photo.convert("RGB")
    flat, layer = PIL.Image.new("RGB", photo.size, (_BACKDROP,) * 3), photo.convert("RGBA")
    flat.paste(layer, mask=layer)
    return flat


def _deep_grey(photo: PIL.Image.Image) -> Image:
    """Pillow would clip it. The brightest pixel is made white: 16 bits often hold 10 or 12."""
    values = np.asarray(photo)
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    grey = cv2.convertScaleAbs(levels, alpha=255 / (float(levels.max()) or 1))
    if "transparency" in photo.info:
        grey[values == photo.info["transparency"]] = _BACKDROP
    return cast(Image, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))


def encode(image: Image, suffix: str, quality: int | None = None) -> bytes:
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality] if quality else []
    return cv2.imencode(suffix, image, settings)[1].tobytes()


def decode(content: bytes) -> Image:
    return cast(Image, cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR))

import os
import random
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from sightlist import InputError
from sightlist.video import photos
from sightlist.video.photos import read_photo

TURN = PIL.Image.Transpose
STORED = {  # how a camera stores an upright scene, by EXIF orientation
    2: TURN.FLIP_LEFT_RIGHT,
    3: TURN.ROTATE_180,
    4: TURN.FLIP_TOP_BOTTOM,
    5: TURN.TRANSPOSE,
    6: TURN.ROTATE_90,
    7: TURN.TRANSVERSE,
    8: TURN.ROTATE_270,
}


@pytest.fixture
def image(faces):
    return cv2.resize(faces.eileen, (64, 80), interpolation=cv2.INTER_AREA)


def pil(image):
    return PIL.Image.fromarray(image[..., ::-1])


def close(path, image):
    return np.abs(read_photo(path).astype(int) - image).mean() < 9


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic"])
def test_every_orientation_comes_upright(image, tmp_path, suffix):
    for orientation in range(1, 9):
        exif = PIL.Image.Exif()
        exif[274] = orientation
        stored = pil(image).transpose(STORED[orientation]) if orientation > 1 else pil(image)
        stored.save(tmp_path / f"a{suffix}", exif=exif.tobytes(), quality=90)
        assert close(tmp_path / f"a{suffix}", image), orientation


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits(image, tmp_path, suffix):
    grey, path = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), tmp_path / f"a{suffix}"
    for pixels, step in ((image, 257), (grey, 257), (grey, 16)):
        cv2.imwrite(str(path), pixels.astype(np.uint16) * step)
        assert close(path, np.atleast_3d(pixels))


@pytest.mark.parametrize("mode", ["CMYK", "LAB", "P", "RGBA"])
def test_colour_modes(image, tmp_path, mode, monkeypatch):
    monkeypatch.setattr(photos, "_BAND_PIXELS", 2000)
    pil(image).convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(tmp_path / "a.tif")
    assert close(tmp_path / "a.tif", image)


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "a.png"), ("LA", "a.png"), ("RGBA", "a.tif"), ("P", "a.gif")]
)
def test_what_is_transparent_stays_hidden(image, tmp_path, mode, name):
    photo = pil(image).convert(mode)
    if mode == "P":
        photo.paste(0, (0, 0, *photo.size))
        photo.info["transparency"] = 0
    else:
        photo.putalpha(0)
    photo.save(tmp_path / name)
    assert read_photo(tmp_path / name).min() == 255


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".gif", ".bmp"])
def test_a_damaged_file_is_read_or_refused(image, tmp_path, suffix):
    exif, path, dice = PIL.Image.Exif(), tmp_path / f"a{suffix}", random.Random(0)
    exif[274], exif[271] = 6, "camera"
    pil(image).save(path, exif=exif.tobytes())
    whole, refusals = path.read_bytes(), []
    for _ in range(30):
        content = bytearray(whole[: dice.choice([len(whole), len(whole) // 2])])
        content[dice.randrange(200)] = dice.randrange(256)
        path.write_bytes(content)
        try:
            read_photo(path)
        except InputError as error:
            refusals.append(error)
    assert refusals


@pytest.mark.filterwarnings("ignore")
def test_limits_are_checked_before_decoding(image, tmp_path):
    path = tmp_path / "a.png"
    pil(image).save(path)
    whole = path.read_bytes()
    for side in (11_000, 60_000):
        header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
        path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
        with pytest.raises(InputError, match="more than 120 megapixels"):
            read_photo(path)
    for size, reason in ((photos.MAX_BYTES + 1, "larger than 400 MB"), (0, "empty")):
        os.truncate(path, size)
        with pytest.raises(InputError, match=reason):
            read_photo(path)

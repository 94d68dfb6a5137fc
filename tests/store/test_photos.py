"""Photos as people have them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from sorter.core.errors import SorterError
from sorter.core.methods import Method
from sorter.recognition.recogniser import train
from sorter.store import photos
from sorter.teaching.photo_items import Cutter, read_folder
from tests.drawing import examples, photo, photo_folder

UPRIGHT = Image.fromarray(photo("red", 1))


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    UPRIGHT.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=98, subsampling=0)


SAVERS = {
    "turned.JPG": turned,
    "phone.heic": lambda path: UPRIGHT.save(path, quality=95, chroma=444),
    "cmyk.tif": lambda path: UPRIGHT.convert("CMYK").save(path),
    "opaque.png": lambda path: UPRIGHT.convert("RGBA").save(path),
    "palette.gif": UPRIGHT.save,
    "wavelet.jp2": UPRIGHT.save,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_upright_picture(tmp_path, name):
    assert photos.list_photos(tmp_path) == []
    SAVERS[name](tmp_path / name)
    (file,) = photos.list_photos(tmp_path)
    assert np.abs(photos.load_photo(file).rgb - np.asarray(UPRIGHT, int)).mean() < 2.5


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    grey = np.asarray(UPRIGHT.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert np.array_equal(photos.load_photo(tmp_path / "deep.png").rgb, np.dstack([grey] * 3))


def test_what_lies_under_transparency_is_not_seen():
    rgba = np.random.default_rng(0).integers(0, 256, (100, 100, 4), np.uint8)
    rgba[..., 3], rgba[30:70, 20:80] = 0, (250, 250, 250, 255)
    Image.fromarray(rgba).save(file := io.BytesIO(), "PNG")
    assert np.count_nonzero(Cutter().cut(file).mask) == pytest.approx(40 * 60, rel=0.08)


def test_a_twelve_megapixel_shot_is_the_same_item_as_a_small_one(tmp_path):
    UPRIGHT.resize((4000, 3000), Image.Resampling.BICUBIC).save(tmp_path / "large.jpg")
    cutout = Cutter().cut(tmp_path / "large.jpg")
    assert cutout.frame_size_px == (4000, 3000)
    assert train(examples()).recogniser.decide([cutout])[0].nearest == "red"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_absurd_size_is_refused_from_the_header_alone():
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 10_000, 10_000, 8, 2, 0, 0, 0))
    with pytest.raises(SorterError, match="megapixels"):
        photos.load_photo(io.BytesIO(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")))


def test_litter_is_passed_over_and_a_broken_photo_named(tmp_path):
    photo_folder(tmp_path, count=2)
    (tmp_path / "red").rename(folder := tmp_path / "pe\u0302che plate")
    for litter in (tmp_path / ".DS_Store", folder / "._0.png", folder / "Thumbs.db"):
        litter.write_bytes(b"\0\5\26\7")
    (folder / "half.png").write_bytes((folder / "0.png").read_bytes()[:900])
    complaints = []
    found, _ = read_folder(tmp_path, Method.COMBINED, complaints.append)
    assert [example.label for example in found] == ["green"] * 2 + ["pêche plate"] * 2
    assert len(complaints) == 1 and "half.png" in complaints[0]


def test_photos_outside_every_subfolder_are_named(tmp_path):
    Image.fromarray(photo("red")).save(tmp_path / "loose.png")
    with pytest.raises(SorterError, match="1 lie loose"):
        read_folder(tmp_path, Method.COMBINED, pytest.fail)
    complaints = []
    found, _ = read_folder(photo_folder(tmp_path, count=1), Method.COMBINED, complaints.append)
    assert len(found) == 2 and "loose.png; move each into a subfolder" in "".join(complaints)

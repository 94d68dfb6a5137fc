"""Videos, GIFs and folders of frames, replayed as cameras."""

import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from sorter.core.errors import SorterError
from sorter.core.pictures import Camera, Frame, Pixels

MAX_SIDE_PX = 8192
MIN_SIDE_PX = 32
_FALLBACK_FPS = 30


def open_source(path: Path, folder_fps: float) -> Camera:
    return FrameFolder(path, folder_fps) if path.is_dir() else VideoFile(path)


class _Replay:
    lock = None

    def __init__(self, path: Path, pictures: Iterator[tuple[float, Pixels]]) -> None:
        self._path = path
        self._pictures = enumerate(pictures)
        self._shape: tuple[int, ...] | None = None

    def read(self) -> Frame | None:
        for index, (time_s, rgb) in self._pictures:
            self._shape = self._shape or rgb.shape
            if rgb.shape != self._shape:
                raise SorterError(f"{self._path}: frame {index} differs in size from the first")
            return Frame.from_rgb(index, time_s, rgb)
        if self._shape is None:
            raise SorterError(f"{self._path}: holds no frames")
        return None

    def close(self) -> None:
        self._pictures = enumerate(())

    def _check_size(self, width_px: int, height_px: int) -> None:
        if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in (width_px, height_px)):
            raise SorterError(
                f"{self._path}: frames of {width_px}x{height_px}; "
                f"each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels"
            )


class VideoFile(_Replay):
    """Frames upright, with the file's own timestamps."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, self._decode())
        # An open file, so that FFmpeg never takes a name for a URL or a pattern.
        self._file = path.open("rb")

    def close(self) -> None:
        super().close()
        self._file.close()

    def _decode(self) -> Iterator[tuple[float, Pixels]]:
        try:
            with av.open(self._file, "r", options={"protocol_whitelist": "none"}) as container:
                if not container.streams.video:
                    raise SorterError(f"{self._path}: holds no video")
                stream = container.streams.video[0]
                self._check_size(stream.width, stream.height)
                usual_s = 1 / float(stream.average_rate or _FALLBACK_FPS)
                time_s = -usual_s
                for picture in container.decode(stream):
                    in_order = picture.time is not None and picture.time > time_s
                    time_s = picture.time if in_order else time_s + usual_s
                    rgb = picture.to_ndarray(format="rgb24").astype(np.uint8, copy=False)
                    yield time_s, np.rot90(rgb, round(picture.rotation / 90))
        except av.FFmpegError as error:
            raise SorterError(f"{self._path}: not a readable video ({error.strerror})") from error


class FrameFolder(_Replay):
    """Pictures in the order of the numbers in their names, so that 10 follows 9."""

    def __init__(self, folder: Path, fps: float) -> None:
        super().__init__(folder, self._decode(fps))

    def _decode(self, fps: float) -> Iterator[tuple[float, Pixels]]:
        suffixes = {".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
        files = [f for f in self._path.iterdir() if f.suffix.lower() in suffixes]
        files = sorted((f for f in files if not f.name.startswith(".")), key=_numbered)
        for index, file in enumerate(files):
            try:
                with Image.open(
                    file, formats=("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
                ) as image:
                    self._check_size(*image.size)
                    rgb = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
            except (OSError, ValueError, Image.DecompressionBombError) as error:
                raise SorterError(f"{file}: not a readable picture ({error})") from error
            yield index / fps, rgb


def _numbered(file: Path) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", file.name))]

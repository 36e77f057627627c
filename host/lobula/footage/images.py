"""Folders of numbered images."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lobula.errors import InputError
from lobula.footage.clip import Clip, Frame, Size, check_size

_ENDINGS = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".webp"}
_NUMBER = re.compile(r"\d+")
_DECIMAL = re.compile(r"\d+(?:\.\d+)?")
_TRAILING_ZERO = re.compile(r"\d\.\d+0(?!\d)")


class ImageFolder(Clip):
    def __init__(self, path: Path, size: Size | None, fps: float | None, warn: Callable[[str], None]) -> None:
        self._files = _sequence(path, warn)
        first = _read(self._files[0])
        height, width = first.shape[:2]
        super().__init__(
            str(path), size, fps, warn, source_size=(width, height), frame_count=len(self._files)
        )
        self._bits = 16 if first.dtype == np.uint8 else _depth(self._files)
        if self._bits < 16:
            warn(f"{path}: pixels use only {self._bits} of 16 bits; taking {2**self._bits - 1} as white")

    def _frames(self) -> Iterator[Frame]:
        for index, file in enumerate(self._files):
            try:
                picture = _read(file)
            except InputError as error:
                raise self._broken(index, index / self.fps, str(error)) from None
            if picture.shape[1::-1] != self.source_size:
                cause = "{} is {}x{}, not {}x{}".format(file.name, *picture.shape[1::-1], *self.source_size)
                raise self._broken(index, index / self.fps, cause)
            if picture.dtype != np.uint8:
                picture = np.clip(picture >> (self._bits - 8), 0, 255).astype(np.uint8)
            yield self._frame(index, index / self.fps, picture)


def _read(file: Path) -> NDArray[Any]:
    """Upright and without alpha: grey or RGB in uint8, or wider integers for a 16-bit grey image."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            check_size(str(file), image.size)
            if image.mode == "F":
                raise InputError(f"{file}: holds floating-point pixels; save 8 or 16 bits")
            ImageOps.exif_transpose(image, in_place=True)
            return np.array(
                image if image.mode.startswith("I") or image.mode == "L" else image.convert("RGB")
            )
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or 'not an image, or cut'}") from None


def _depth(files: list[Path]) -> int:
    """One scale for the whole clip. Cameras store 10 or 12 bits in 16, which would otherwise look black."""
    brightest = 0
    for file in files:
        try:
            brightest = max(brightest, int(_read(file).max()))
        except InputError:
            break  # reported when the clip gets there
        if brightest >= 1 << 12:
            return 16
    return next(bits for bits in (8, 10, 12) if brightest < 1 << bits)


def _numbers(files: list[Path]) -> dict[Path, list[Fraction]]:
    """`0.25` is a time, before `0.5`, unless some name such as `1.10` shows that a count follows the dot."""
    pattern = _NUMBER if any(_TRAILING_ZERO.search(file.stem) for file in files) else _DECIMAL
    return {file: list(map(Fraction, pattern.findall(file.stem))) for file in files}


def _sequence(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """The images whose names differ only in their numbers, in numerical order."""
    families = defaultdict(list)
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in _ENDINGS and not file.name.startswith(".") and not file.is_dir():
            families[_NUMBER.sub("0", file.stem.casefold())].append(file)
    numbered = sorted((files for name, files in families.items() if "0" in name), key=len, reverse=True)
    if not numbered:
        raise InputError(f"{folder}: holds no numbered images, such as frame1.png, frame2.png")
    numbers = _numbers(numbered[0])
    files = sorted(numbers, key=numbers.__getitem__)
    if len(numbered) > 1 and 2 * len(numbered[1]) > len(files):
        raise InputError(
            f"{folder}: holds more than one sequence ({files[0].name}, {numbered[1][0].name}); "
            "give each its own folder"
        )
    for before, after in pairwise(files):
        if numbers[before] == numbers[after]:
            raise InputError(f"{folder}: {before.name} and {after.name} have the same number; remove one")
    strays = [file for family in families.values() if family is not numbered[0] for file in family]
    if strays:
        warn(f"{folder}: left out {len(strays)} image(s) named unlike {files[0].name}, e.g. {strays[0].name}")
    _report_gaps(folder, files, [numbers[file] for file in files], warn)
    return files


def _report_gaps(
    folder: Path, files: list[Path], numbers: list[list[Fraction]], warn: Callable[[str], None]
) -> None:
    steps = [
        (max(new - old for old, new in zip(before, after, strict=True)), position)
        for position, (before, after) in enumerate(pairwise(numbers))
    ]
    if not steps:
        return
    usual, count = Counter(step for step, _ in steps).most_common(1)[0]
    gaps = [position for step, position in steps if step > 1.5 * usual]
    if gaps and 2 * count >= len(steps):  # otherwise the numbers are times, not a count
        warn(
            f"{folder}: the numbering has {len(gaps)} gap(s), the first after {files[gaps[0]].name}; "
            "the images are taken as evenly spaced"
        )

"""A tiny target that circles in front of a drifting texture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lobula.errors import InputError
from lobula.scenes.camera import Frame
from lobula.scenes.textures import paint

_TEXTURE_SIDE = 512
_BACKGROUND = 128


@dataclass(frozen=True)
class TinyScene:
    """Lengths are in pixels of the frame. The seed chooses the texture, the path and the noise."""

    seed: int = 0
    width: int = 320
    height: int = 240
    fps: float = 60
    frame_count: int = 60
    size_px: float = 4
    speed_px_s: float = 120
    contrast: float = -80  # the target's grey level less the background's mean
    clutter: float = 12  # the background's standard deviation
    drift_px_s: float = 30
    noise: float = 1.5  # the sensor's standard deviation

    def __post_init__(self) -> None:
        if not (self.fps > 0 and self.seed >= 0):
            raise InputError(f"a scene needs fps over 0 and a seed from 0, not {self.fps:g} and {self.seed}")
        if not 0 < self.size_px <= min(self.width, self.height) / 4:
            raise InputError(
                f"a target of {self.size_px:g} px does not suit a {self.width}x{self.height} frame"
            )

    @property
    def name(self) -> str:
        setting = f"{self.size_px:g}px-{self.speed_px_s:g}px/s-{self.contrast:+g}-{self.fps:g}Hz"
        return f"tiny-{setting}-seed{self.seed}"

    def path(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """For each frame: the target's centre x and y, and its direction (0 is rightwards, 90 upwards)."""
        random = np.random.default_rng([self.seed, 0])
        radius, turn = random.uniform(0.25, 0.36) * min(self.width, self.height), random.choice([-1, 1])
        travelled = np.arange(self.frame_count) / self.fps * self.speed_px_s
        angle = random.uniform(0, math.tau) + turn * travelled / radius
        x, y = (self.width - 1) / 2 + radius * np.cos(angle), (self.height - 1) / 2 - radius * np.sin(angle)
        return x, y, (np.degrees(angle) + turn * 90) % 360

    def frames(self) -> Iterator[Frame]:
        random = np.random.default_rng([self.seed, 1])
        texture = paint(random, _TEXTURE_SIDE, _BACKGROUND, self.clutter).astype(np.float32)
        soft = cv2.GaussianBlur(np.pad(texture, 4, mode="wrap"), (0, 0), 0.8)[4:-4, 4:-4]
        drift = self.drift_px_s / self.fps * np.exp(1j * random.uniform(0, math.tau))
        for index, (x, y, _) in enumerate(zip(*self.path(), strict=True)):
            shift = np.array([[1, 0, index * drift.real], [0, 1, index * drift.imag]])
            background = cv2.warpAffine(soft, shift, (self.width, self.height), borderMode=cv2.BORDER_WRAP)
            cover = np.outer(self._cover(self.height, y), self._cover(self.width, x))
            picture: NDArray[np.float32] = np.asarray(background, np.float32)
            picture += cover * (_BACKGROUND + self.contrast - picture)
            picture += random.standard_normal(picture.shape, np.float32) * self.noise
            yield np.clip(picture + 0.5, 0, 255).astype(np.uint8)

    def _cover(self, pixels: int, centre: float) -> NDArray[np.float32]:
        """The share of each pixel along one axis that the target hides."""
        edges = np.clip(np.arange(pixels + 1) - 0.5 - centre, -self.size_px / 2, self.size_px / 2)
        return np.diff(edges).astype(np.float32)

"""What the robot's camera gives."""

import numpy as np

from lobula.lab.arena.desk import LENGTH_M, WALL_HEIGHT_M, WIDTH_M, Desk, Obstacle
from lobula.lab.arena.robot import LENS_AHEAD_M, LENS_HEIGHT_M, Robot
from lobula.scenes import Interference
from lobula.scenes.camera import Camera, Frame, focal_length_px
from lobula.scenes.material import Material
from lobula.scenes.surfaces import Cylinder, Room, draw_bodies
from lobula.scenes.textures import paint

WIDTH, HEIGHT = 320, 240


def _skin(random: np.random.Generator, obstacle: Obstacle) -> Material:
    levels = {"dark cup": (20, 55), "bright cup": (205, 245), "robot": (40, 220)}[obstacle.name]
    deviation = random.uniform(25, 50) if obstacle.name == "robot" else random.uniform(2, 10)
    lit_from_one_side = 0.93 + 0.07 * np.cos(np.linspace(0, 2 * np.pi, 128, endpoint=False))
    return Material(
        (paint(random, 128, random.uniform(*levels), deviation) * lit_from_one_side).astype(np.uint8)
    )


class View:
    def __init__(
        self, desk: Desk, random: np.random.Generator, gnv: float, pnr: float, jitter: float
    ) -> None:
        wall, floor = (
            Material(paint(random, size, random.uniform(95, 160), random.uniform(14, 40)))
            for size in (512, 256)
        )
        tile_m, above = random.uniform(0.15, 0.35), int(random.integers(120, 220))
        self._room = Room((0, LENGTH_M), (0, WIDTH_M), WALL_HEIGHT_M, wall, floor, tile_m, above)
        self._skins = {obstacle: _skin(random, obstacle) for obstacle in desk.obstacles}
        # Its jitter is per pixel of the robot's own, and tilts the camera, so no border has to be made up.
        self._interference = Interference(gnv, pnr, jitter, int(random.integers(2**32)))
        self._offsets = self._interference.offsets()
        self._random = random

    def capture(self, robot: Robot) -> Frame:
        lens = robot.place + LENS_AHEAD_M * robot.forward
        (dx, dy), jitter_px = next(self._offsets), robot.jitter_px
        pose = (lens.real, lens.imag, LENS_HEIGHT_M, robot.heading)
        camera = Camera(WIDTH, HEIGHT, focal_length_px(WIDTH), *pose, (dx * jitter_px, dy * jitter_px))
        bodies = (
            Cylinder(o.place.real, o.place.imag, (0, o.height), skin, o.radius, o.heading)
            for o, skin in self._skins.items()
        )
        return self._interference.add_noise(
            draw_bodies(self._room.view(camera), camera, bodies), self._random
        )

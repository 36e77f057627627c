"""What stands on the desk, and how far away it is."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from lobula.lab.arena import robot

LENGTH_M, WIDTH_M, WALL_HEIGHT_M = 1.2, 0.8, 0.25
_CUPS, _OTHER_ROBOTS = 4, 2
_SPACING_M = 0.1  # between things as they are laid out
_SHY_M = 0.06  # the other robots turn rather than come nearer than this to anything
_OTHERS_TURN_RAD_S = 2.5


@dataclass(eq=False)
class Obstacle:
    name: str
    place: complex
    radius: float
    height: float
    heading: float
    speed_m_s: float = 0.0


def _to_walls(place: complex) -> tuple[float, ...]:
    return place.real, LENGTH_M - place.real, place.imag, WIDTH_M - place.imag


class Desk:
    """A corner is at the origin."""

    def __init__(self, obstacles: list[Obstacle]) -> None:
        self.obstacles = obstacles

    @classmethod
    def laid_out(cls, random: np.random.Generator) -> "Desk":
        desk = cls([])
        for index in range(_CUPS + _OTHER_ROBOTS):
            if index < _CUPS:
                name = "bright cup" if index % 2 else "dark cup"
                radius, height, speed = random.uniform(0.03, 0.045), random.uniform(0.07, 0.11), 0.0
            else:
                name = "robot"
                radius, height, speed = robot.RADIUS_M, robot.HEIGHT_M, random.uniform(0.03, 0.07)
            place = desk.free_place(random, radius)
            desk.obstacles.append(Obstacle(name, place, radius, height, random.uniform(0, math.tau), speed))
        return desk

    def free_place(self, random: np.random.Generator, radius: float) -> complex:
        while True:
            place = complex(random.uniform(0, LENGTH_M), random.uniform(0, WIDTH_M))
            if self.nearest(place)[0] >= radius + _SPACING_M:
                return place

    def nearest(self, place: complex) -> tuple[float, str]:
        """The distance to the nearest surface, and whose it is."""
        bodies = ((abs(o.place - place) - o.radius, o.name) for o in self.obstacles)
        return min([(min(_to_walls(place)), "wall"), *bodies])

    def ahead(self, place: complex, heading: float, margin_m: float = 0.0) -> tuple[float, str]:
        """How far the robot can drive straight before it touches something, and what that is.

        With a margin, whatever it would pass more closely than that counts as touched, from when it is level
        with the robot's front.
        """
        forward, reach = cmath.rect(1, heading), robot.RADIUS_M + margin_m
        hits = []
        for position, step, side in (
            (place.real, forward.real, LENGTH_M),
            (place.imag, forward.imag, WIDTH_M),
        ):
            if abs(step) > 1e-9:
                across = math.sqrt(1 - min(step * step, 1))
                room = (side - position if step > 0 else position) - robot.RADIUS_M - margin_m * across
                hits.append((max(room, 0) / abs(step), "wall"))
        for obstacle in self.obstacles:
            seen = (obstacle.place - place) / forward
            if seen.real > 0 and abs(seen.imag) < reach + obstacle.radius:
                aside = max(abs(seen.imag) - margin_m, 0)
                touch = math.sqrt(max((robot.RADIUS_M + obstacle.radius) ** 2 - aside**2, 0))
                hits.append((max(seen.real - touch, 0), obstacle.name))
        return min(hits)

    def move_others(self, ours: complex, interval_s: float) -> None:
        """They drive straight and never run into anything, but they do get in the way."""
        for other in self.obstacles:
            if not other.speed_m_s:
                continue
            there = other.place + cmath.rect(other.speed_m_s * interval_s, other.heading)
            gaps = zip(self._gaps(other, other.place, ours), self._gaps(other, there, ours), strict=True)
            if any(after < min(before, _SHY_M) for before, after in gaps):
                other.heading += _OTHERS_TURN_RAD_S * interval_s
            else:
                other.place = there

    def _gaps(self, other: Obstacle, place: complex, ours: complex) -> list[float]:
        bodies = (abs(o.place - place) - o.radius for o in self.obstacles if o is not other)
        return [
            gap - other.radius for gap in (*_to_walls(place), *bodies, abs(ours - place) - robot.RADIUS_M)
        ]

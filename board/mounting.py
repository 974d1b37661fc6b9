"""Print the mounting table of docs/reference/cameras.md from the cameras' optics."""

import math
from typing import NamedTuple

import numpy as np

from doorsill.vision.camera import Camera, Pose

HEAD_M = 1.8
TILT_DEG = 35
HALF_WIDTH_PX = 424  # of the usual picture, whose fineness decides how far a high camera sees
HEIGHTS_M = (2.0, 2.3, 2.4, 2.7, 3.0, 3.5, 5.0, 7.0)
DISTANCES_M = (1.5, 2.5)
NONE = "\N{EN DASH}"  # out of view, or out of range


class Sensor(NamedTuple):
    name: str
    across_deg: float
    along_deg: float
    reach_m: float = math.inf  # to the floor

    def footprint(self, pose: Pose) -> list[tuple[float, float]]:
        fx, fy = (HALF_WIDTH_PX / math.tan(math.radians(angle / 2)) for angle in (self.across_deg, self.along_deg))
        camera = Camera(2 * HALF_WIDTH_PX, 2 * HALF_WIDTH_PX, fx, fy, HALF_WIDTH_PX, HALF_WIDTH_PX)
        return [(x, y) for x, y in camera.footprint(pose, HEAD_M)]


SENSORS = (
    Sensor("RealSense D435", 87, 58),
    Sensor("Gemini 335, 336", 90, 59),  # at 848x480, which crops the 65° of its full picture
    Sensor("Gemini 2", 91, 66),
    Sensor("RealSense D421", 75, 50, reach_m=3.0),  # as its maker advises
    Sensor("MaixSense-A010", 70, 60, reach_m=2.4),  # it reaches 2.5 m, but from there sees too little floor
)


def overhead(sensor: Sensor, height_m: float) -> str:
    if height_m > sensor.reach_m:
        return NONE
    across_m, along_m = np.ptp(sensor.footprint(Pose(height_m, 90)), axis=0)
    return f"{across_m:.1f} ({along_m:.1f})"


def facing(sensor: Sensor, height_m: float, distance_m: float) -> str:
    if math.hypot(height_m, distance_m) > sensor.reach_m:  # to the floor at the door
        return NONE
    ys, half_widths = zip(*sorted((y, abs(x)) for x, y in sensor.footprint(Pose(height_m, TILT_DEG))), strict=True)
    width_m = 2 * np.interp(distance_m, ys, half_widths, left=0, right=0)
    return f"{width_m:.1f}" if width_m else NONE


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    print_row("Camera", "View", "Mount", *(f"{height_m} m" for height_m in HEIGHTS_M))
    print("|---" * (3 + len(HEIGHTS_M)) + "|")
    for sensor in SENSORS:
        view = f"{sensor.across_deg}° \N{MULTIPLICATION SIGN} {sensor.along_deg}°"
        print_row(sensor.name, view, "straight down", *(overhead(sensor, height_m) for height_m in HEIGHTS_M))
        for distance_m in DISTANCES_M:
            widths = [facing(sensor, height_m, distance_m) for height_m in HEIGHTS_M]
            if set(widths) != {NONE}:
                print_row("", "", f"{distance_m} m away", *widths)

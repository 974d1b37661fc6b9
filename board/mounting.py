"""Print the mounting table of docs/install.md from the cameras' optics."""

import math

import numpy as np

from doorsill.vision.camera import Camera, Pose

HEAD_M = 1.8
TILT_DEG = 35
MAIXSENSE_REACH_M = 2.5


def lens(across_deg: float, along_deg: float) -> Camera:
    fx, fy = (50 / math.tan(math.radians(angle / 2)) for angle in (across_deg, along_deg))
    return Camera(100, 100, fx, fy, 50, 50)


def overhead(camera: Camera, height_m: float) -> str:
    across_m, along_m = np.ptp(camera.footprint(Pose(height_m, 90), HEAD_M), axis=0)
    return f"{across_m:.1f} m ({along_m:.1f} m)"


def facing(camera: Camera, height_m: float, distance_m: float) -> str:
    ys, half_widths = zip(
        *sorted((y, abs(x)) for x, y in camera.footprint(Pose(height_m, TILT_DEG), HEAD_M)), strict=True
    )
    return f"{2 * np.interp(distance_m, ys, half_widths, left=0, right=0):.1f} m"


if __name__ == "__main__":
    d435, maixsense = lens(87, 58), lens(70, 60)
    print("| Camera's height | D435, straight down | D435, 1.5 m away | D435, 2.5 m away | MaixSense, straight down |")
    print("|---|---|---|---|---|")
    for height_m in (2.3, 2.5, 2.7, 3.0, 3.5):
        small = overhead(maixsense, height_m) if height_m <= MAIXSENSE_REACH_M else "out of range"
        cells = [overhead(d435, height_m), facing(d435, height_m, 1.5), facing(d435, height_m, 2.5), small]
        print(f"| {height_m} m | {' | '.join(cells)} |")

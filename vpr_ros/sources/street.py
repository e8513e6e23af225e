"""A synthetic street, for the demo, the benchmarks and the tests."""

from collections.abc import Iterable
from functools import partial

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import OPTICAL_IN_BODY, Camera
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.sources.frames import Frame, Source

SIZE = WIDTH, HEIGHT = 640, 480
FOCAL = 400.0  # pixels
TEXELS = 16  # per metre
WALL = 16  # metres high
HALF_WIDTH, EYE = 6.0, 1.6  # metres
HORIZON = 0.62 * HEIGHT  # the image's row
SIGHT = 40.0  # metres, beyond which all is haze
WORDS = ("CAFE", "BOOKS", "HOTEL", "BANK", "SHOES", "PIZZA", "BIKES", "POST", "TOYS", "BAR")

AXIS = np.array([0.87, 0.5])  # of the camera, ahead and to the left
_TURN = Pose.planar(0, 0, np.arctan2(AXIS[1], AXIS[0]))
CAMERA = Camera(
    Calibration(SIZE, (FOCAL, FOCAL * float(np.linalg.norm(AXIS))), (WIDTH / 2, HORIZON)),
    mounting=tuple((_TURN @ Pose.of([0, 0, EYE, *OPTICAL_IN_BODY[3:]])).values()),
)


class Street:
    """Two rows of houses along the x axis. The camera looks ahead and to the left."""

    def __init__(self, length: float, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.walls = [_houses(length + 2 * SIGHT, rng) for _ in range(2)]

    def view(self, x: float, y: float = 0.0, dusk: bool = False) -> Array:
        column = np.arange(WIDTH, dtype=np.float32) - WIDTH / 2
        row = np.arange(HEIGHT, dtype=np.float32)[:, None] - HORIZON
        cosine, sine = AXIS.tolist()
        ahead, left = cosine + sine * column / FOCAL, sine - cosine * column / FOCAL
        up = -row / FOCAL
        reach = np.minimum((np.sign(left) * HALF_WIDTH - y) / (left + 1e-9), 1e3)
        along, height = x + reach * ahead, EYE + reach * up
        u = np.zeros((HEIGHT, WIDTH), np.float32) + np.float32(along * TEXELS)
        v = ((WALL - height) * TEXELS).astype(np.float32)
        start = max(0, int(x * TEXELS))
        near, far = (
            cv2.remap(wall[dusk][:, start : start + 2000], u - start, v, cv2.INTER_LINEAR)
            for wall in self.walls
        )
        image = np.where((left > 0)[:, None], near, far).astype(np.float32)
        sky = np.array((90, 60, 70) if dusk else (240, 215, 180), np.float32)
        image[(image.sum(2) == 0) | (reach > SIGHT)] = sky
        image[(height < 0) & (up < 0)] = 35 if dusk else 110
        return cv2.GaussianBlur(image, (3, 3), 0).astype(np.uint8)

    def drive(
        self,
        positions: Iterable[float],
        y: float = 0.0,
        dusk: bool = False,
        calibrated: bool = False,
    ) -> Source:
        camera = CAMERA if calibrated else Camera()
        frames = [
            Frame(
                f"{i}.jpg",
                partial(self.view, x, y, dusk),
                (i + 1) * SECOND,
                Pose.planar(x, y, 0),
                camera=camera,
            )
            for i, x in enumerate(positions)
        ]
        return Source("street", frames, len(frames), "map")


def _houses(length: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """One side of the street, by day and at dusk. Black is sky."""
    day: Array = np.zeros((WALL * TEXELS, int(length * TEXELS), 3), np.uint8)
    lit, start = np.zeros_like(day), 0

    def colour() -> list[int]:
        return rng.integers(40, 240, 3).tolist()

    while start < day.shape[1]:
        end, roof = start + int(rng.integers(50, 130)), int(rng.integers(40, 170))
        day[roof:, start:end] = colour()
        gable = np.array(
            [(start, roof), (rng.integers(start, end), roof - rng.integers(40)), (end, roof)]
        )
        cv2.fillPoly(day, [gable], colour())
        (width, height), (dx, dy), glass = rng.integers(5, 20, 2), rng.integers(4, 16, 2), colour()
        for top in range(roof + 8, 190 - height, height + dy):
            for left in range(start + 5, end - width - 3, width + dx):
                day[top : top + height, left : left + width] = glass
                lit[top : top + height, left : left + width] = (rng.random() < 0.2) * np.array(
                    (70, 150, 180)
                )
        day[194:212, start + 4 : end - 4] = colour()
        cv2.putText(
            day, rng.choice(WORDS), (start + 6, 209), int(rng.integers(5)), 0.5, colour(), 2
        )
        for left in rng.integers(start, end - 14, 3).tolist():
            top = int(rng.integers(214, 240))
            cv2.rectangle(day, (left, top), (left + int(rng.integers(8, 24)), 255), colour(), -1)
        if rng.random() < 0.4:
            cv2.line(day, (end - 20, 255), (end - 20, 200), (30, 60, 90), 4)
            cv2.circle(
                day,
                (end - 20, 190),
                int(rng.integers(12, 28)),
                (40, int(rng.integers(90, 170)), 50),
                -1,
            )
        start = end
    day = (day * rng.uniform(0.88, 1, (*day.shape[:2], 1))).astype(np.uint8)
    return day, cv2.add((day * (0.45, 0.33, 0.36)).astype(np.uint8), lit)

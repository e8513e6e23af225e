"""Matches a second from a stock best-effort camera that passes five places a second at 30 Hz.

python tools/camera_rate.py MAP IMAGES [--width 1920 --height 1080] [--buffer 212992]
"""

import os
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from vpr_ros.common import images
from vpr_ros.common.geometry import SECOND
from vpr_ros.nodes.client import private_graph
from vpr_ros.nodes.conversions import image_message, time_message
from vpr_ros.nodes.runner import keep_on_this_host, ros
from vpr_ros.nodes.transport import PROFILE_VARIABLES
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.messages import stamp_of

PROFILE = Path(__file__).parents[1] / "config" / "fastdds_udp.xml"
RATE, FRAMES_A_PLACE, PLACES = 30, 6, 100


def limit_buffer(size: int, folder: str) -> None:
    """The nodes ask for no more than `size`, which is as if net.core.rmem_max allowed no more."""
    (file := Path(folder, "profile.xml")).write_text(
        PROFILE.read_text().replace("16777216", str(size))
    )
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(file)))


def measure(map: str, frames: list[Image]) -> list[float]:
    """The age of each match, in seconds."""
    ages = []
    with private_graph({"map": map, "image_topic": "camera"}) as client:
        camera = client.create_publisher(Image, "camera", qos_profile_sensor_data)
        client.wait(camera.get_subscription_count)
        due = time.monotonic()
        for frame in np.repeat(np.array(frames, object), FRAMES_A_PLACE):
            frame.header.stamp = time_message(time.time_ns())
            camera.publish(frame)
            due += 1 / RATE
            while (left := due - time.monotonic()) > 0:
                client.spinner.spin_once(left)
                while client.matches:
                    ages.append((time.time_ns() - stamp_of(client.matches.pop())) / SECOND)
    return ages


@click.command(help=__doc__)
@click.argument("map")
@click.argument("folder", metavar="IMAGES", type=click.Path(exists=True, path_type=Path))
@click.option("--width", default=640)
@click.option("--height", default=480)
@click.option("--buffer", type=int, help="Bytes of receive buffer, at most.")
def main(map: str, folder: Path, width: int, height: int, buffer: int | None) -> None:
    views = [
        images.resize(read_image(file), (width, height)) for file in image_files(folder)[:PLACES]
    ]
    keep_on_this_host()
    with ros(), tempfile.TemporaryDirectory() as scratch:
        import rclpy

        rclpy.create_node("stock").destroy_node()  # Fast DDS reads its profile with the first node
        if buffer:
            limit_buffer(buffer, scratch)
        ages = measure(map, [image_message(view, Header()) for view in views])
    seconds = len(views) * FRAMES_A_PLACE / RATE
    age = f", {1000 * np.median(ages):.0f} ms old" if ages else ""
    click.echo(f"{len(ages) / seconds:.1f} matches a second{age}")


if __name__ == "__main__":
    main()

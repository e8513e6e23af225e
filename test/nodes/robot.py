"""A node that plays the robot in tests, and the real processes that it talks to."""

import array
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from vpr_ros.common.geometry import SECOND
from vpr_ros.nodes import graph, processes
from vpr_ros.nodes.client import Client
from vpr_ros.nodes.conversions import image_message, pose_message, time_message


def header(seconds, frame_id="camera"):
    return Header(stamp=time_message(round(seconds * SECOND)), frame_id=frame_id)


def odometry(seconds, pose):
    message = Odometry(header=header(seconds, "odom"), child_frame_id="base_link")
    message.pose.pose = pose_message(pose)
    return message


def raw(pixels, encoding, seconds):
    height, width = pixels.shape[:2]
    data = array.array("B", np.ascontiguousarray(pixels).tobytes())
    size = {"height": height, "width": width, "step": len(data) // height}
    return Image(header=header(seconds), encoding=encoding, data=data, **size)


def transform(seconds, parent, child, pose):
    message = TransformStamped(header=header(seconds, parent), child_frame_id=child)
    pose = pose_message(pose)
    message.transform.translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
    message.transform.rotation = pose.orientation
    return message


class Robot(Client):
    def __init__(self, namespace="", running=None):
        super().__init__(namespace, running or {})
        self.seconds, self.health = 100, defaultdict(dict)
        self.create_subscription(DiagnosticArray, "/diagnostics", self.on_diagnostics, 50)

    def on_diagnostics(self, message):
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            self.health[status.name] = values | {"message": status.message}

    def wait(self, condition, seconds=90):
        super().wait(condition, seconds)

    def idle(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check_processes()
            self.spinner.spin_once(min(left, 0.02))

    def listen(self, kind, topic):
        heard = []
        self.create_subscription(kind, topic, lambda message: heard.append(message), 100)
        self.wait(lambda: self.count_publishers(topic))
        self.idle(0.3)
        return heard

    def advertise(self, kind, topic, qos=10):
        publisher = self.create_publisher(kind, topic, qos)
        self.wait(publisher.get_subscription_count)
        self.idle(0.3)  # a best-effort subscriber may see the match a moment later
        return publisher

    def send(self, image, seconds=None):
        self.seconds += 1
        if not isinstance(image, Image):
            image = image_message(image, header(self.seconds if seconds is None else seconds))
        self.wait(self.camera.get_subscription_count)
        self.camera.publish(image)
        return image

    def show(self, image, seconds=None):
        """Publish an image, and return its match."""
        sent = self.send(image, seconds)
        while (match := self.next_match()).header != sent.header:
            pass
        return match

    def show_until(self, image, condition, seconds=60):
        end = time.monotonic() + seconds
        while not condition(match := self.show(image)):
            assert time.monotonic() < end, match
        return match

    def film(self, camera, images, rate=30, each_frame=None):
        """Publish as a camera does: on time, stamped with the time, whoever listens."""
        start = time.monotonic()
        for index, image in enumerate(images):
            now = time.time()
            camera.publish(image_message(image, header(now)))
            if each_frame:
                each_frame(index, now)
            self.idle(start + (index + 1) / rate - time.monotonic())

    def param_set(self, node, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, f"{node}/set_parameters", parameters=[parameter]).results[0]

    def param_get(self, node, name):
        (value,) = self.call(GetParameters, f"{node}/get_parameters", names=[name]).values
        return parameter_value_to_python(value)

    def call(self, kind, name, /, **fields):
        client = self.create_client(kind, name)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()


@contextmanager
def running(specs, namespace=""):
    with processes.started(specs) as started:
        yield Robot(namespace, started)
    assert {process.returncode for process in started.values()} <= {0}, (
        "Ctrl-C must end each cleanly"
    )


def localizing(map, **arguments):
    arguments = {"map": str(map), "startup": 90, "deadline": 20} | arguments
    return running(graph.localize(arguments), arguments.get("namespace", ""))

"""Heavy nodes on a second host: two network namespaces that only a virtual cable joins."""

import os
import shutil
import subprocess
import sys

import pytest
from robot import localizing

from vpr_ros.nodes import graph, processes
from vpr_ros.nodes.runner import ros
from vpr_ros.sources.street import Street

HEAVY = "descriptor_sce,rerank"
# Shared memory would bypass the cable.
ENVIRONMENT = {
    "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_LOCALHOST_ONLY": "0",
}


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@pytest.fixture
def hosts():
    names = [f"vpr-{role}-{os.getpid()}" for role in ("robot", "server")]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("network namespaces need iproute2 and root")
    try:
        ip("netns", "add", names[1])
        ip(
            "link",
            "add",
            "cable",
            "netns",
            names[0],
            "type",
            "veth",
            "peer",
            "cable",
            "netns",
            names[1],
        )
        for number, name in enumerate(names, start=1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "cable")
            for device in ("lo", "cable"):
                ip("-n", name, "link", "set", device, "up")
            ip("-n", name, "route", "add", "224.0.0.0/4", "dev", "cable")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_the_robot_carries_on_while_the_link_is_cut(hosts, street_map):
    robot = ["ip", "netns", "exec", hosts[0], sys.executable, __file__, street_map, hosts[1]]
    assert subprocess.run(robot, env=os.environ | ENVIRONMENT).returncode == 0


def as_the_robot(map, server):
    remote = [
        subprocess.Popen(["ip", "netns", "exec", server, *processes.command(spec)])
        for spec in graph.localize({"map": map, "only": HEAVY, "compressed": True})
    ]
    view = Street(60).view(15)
    try:
        with ros(), localizing(map, without=HEAVY, every_frame=True, deadline=1) as robot:
            assert robot.show_until(view, lambda match: match.reranked).place == 10
            ip("-n", server, "address", "flush", "dev", "cable")
            for _ in range(20):
                match = robot.show(view)
                assert (match.place, match.techniques) == (10, ["hog"])
                robot.idle(0.2)
            ip("-n", server, "address", "add", "192.0.2.2/24", "dev", "cable")
            ip("-n", server, "route", "replace", "224.0.0.0/4", "dev", "cable")
            assert robot.show_until(view, lambda match: match.reranked).techniques == ["sce", "hog"]
    finally:
        for process in remote:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    as_the_robot(*sys.argv[1:])

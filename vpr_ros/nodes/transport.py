"""Set up Fast DDS so that the raw images of a stock camera arrive.

A stock publisher has 512 kB of shared memory. One raw image overflows that, and if the camera is
best-effort the image is lost. So our subscriber asks for UDP, with a large receive buffer.
"""

import os
from pathlib import Path

from ament_index_python import get_package_share_directory

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # 2.x, 3.x
TRANSPORT_VARIABLE = "FASTDDS_BUILTIN_TRANSPORTS"
# Fast DDS also reads these from the working directory.
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")

LARGER_BUFFER = "run `sudo sysctl -w net.core.rmem_max=16777216` and start again"


def receive_by_udp() -> None:
    """Takes effect only before the first node of this process. The user's own set-up wins."""
    if _set_up_by_user():
        return
    older, newer = PROFILE_VARIABLES
    os.environ[newer] = str(_our_profile())
    # Releases are named in alphabetical order. From Kilted on, the older variable gets a warning.
    if os.environ.get("ROS_DISTRO", "") < "kilted":
        os.environ[older] = str(_our_profile())


def remedy() -> str:
    """What the user can do about lost frames."""
    steps = LARGER_BUFFER
    if _set_up_by_user():
        steps = f"add the settings of {_our_profile()} to your DDS profile, {steps}"
    return f"{steps}, or use the camera's compressed topic"


def _set_up_by_user() -> bool:
    values = {os.environ.get(name, "") for name in (*PROFILE_VARIABLES, TRANSPORT_VARIABLE)}
    if values - {"", str(_our_profile())}:
        return True
    return any(Path(name).is_file() for name in PROFILE_FILES)


def _our_profile() -> Path:
    # Humble confines only its own transport to the loopback interface, not one that we add.
    loopback = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    name = "fastdds_udp_loopback.xml" if loopback else "fastdds_udp.xml"
    return Path(get_package_share_directory("vpr_ros"), "config", name)

"""Find and fingerprint weight files."""

import hashlib
from pathlib import Path

from vpr_ros.common.errors import VprError

HUB = "hf://"


def locate(source: str, setting: str) -> Path:
    """The file behind a path or `hf://owner/repository/file`; the network is used only once."""
    if not source.startswith(HUB):
        if not (file := Path(source).expanduser()).is_file():
            raise VprError(f"{setting}: no file at '{source}'")
        return file
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    *owner_and_name, name = source.removeprefix(HUB).split("/", 2)
    repository = "/".join(owner_and_name)
    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # the hub's client raises its own, httpx's and the system's errors
        raise VprError(
            f"cannot download {source} ({type(error).__name__}). Fetch "
            f"https://huggingface.co/{repository}/resolve/main/{name} on another machine "
            f"and give its path as the setting {setting}"
        ) from None


def fingerprint(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:16]

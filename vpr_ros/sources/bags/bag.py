"""The messages of a bag, from whichever files it is stored in."""

import shutil
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import yaml
import zstandard
from natsort import natsorted
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from vpr_ros.common.errors import VprError, unknown
from vpr_ros.sources import messages
from vpr_ros.sources.messages import Message

DATA_SUFFIXES, PACKED = (".mcap", ".db3"), ".zstd"
RECOVERY = {
    True: "run `rosbag reindex` on a copy",
    False: "run `mcap recover` or `sqlite3 FILE .recover` on its data, then `ros2 bag reindex`",
}


def type_store(distribution: Stores) -> Typestore:
    store = get_typestore(distribution)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", messages.TF))
    return store


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ros1 = path.is_file() and path.suffix.lower() in (".bag", ".active")
        store = type_store(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        self.deserialize = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        self.kinds: dict[str, str] = {}  # of the topics that have messages
        self.counts: Counter[str] = Counter()
        with self._explaining_errors():
            self.files = [self._unpacked(file) for file in _data_files(path)]
            for reader in self._readers():
                for connection in filter(lambda each: each.msgcount, reader.connections):
                    self.kinds[connection.topic] = connection.msgtype
                    self.counts[connection.topic] += connection.msgcount

    def named(self, kinds: Collection[str]) -> list[str]:
        return sorted(topic for topic, kind in self.kinds.items() if kind in kinds)

    def choose(self, kinds: Collection[str], wanted: str, role: str) -> list[str]:
        """The topic that was asked for, or else all of these kinds."""
        topics = self.named(kinds)
        chosen = [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]
        if wanted and not chosen:
            raise VprError(f"{self.path}: {unknown(f'{role} topic', wanted, topics)}")
        return chosen or topics

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Message]]:
        """With the topic of each message, and the time at which it arrived."""
        with self._explaining_errors():
            for reader in self._readers():
                connections = [each for each in reader.connections if each.topic in topics]
                for connection, arrival, data in (
                    reader.messages(connections) if connections else ()
                ):
                    # Only the metadata, which may be lost, says whether each message is packed.
                    if not self.ros1 and bytes(data[:4]) == zstandard.FRAME_HEADER:
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                    yield connection.topic, arrival, self.deserialize(data, connection.msgtype)

    def _readers(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        for file in self.files:
            with (rosbag1.Reader if self.ros1 else rosbag2.Reader)(file) as reader:
                yield reader

    def _unpacked(self, file: Path) -> Path:
        """Once for all readings, into a folder that lasts as long as this object."""
        if file.suffix != PACKED:
            return file
        folder = Path(mkdtemp(prefix="vpr-bag-"))
        weakref.finalize(self, shutil.rmtree, folder)
        with file.open("rb") as packed, (folder / file.stem).open("wb") as plain:
            zstandard.ZstdDecompressor().copy_stream(packed, plain)
        return folder / file.stem

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except VprError:
            raise
        except Exception as error:  # each storage format and codec fails in its own way
            raise VprError(
                f"cannot read the bag {self.path} ({error}). If it was cut short, "
                + RECOVERY[self.ros1]
            ) from None


def _data_files(path: Path) -> list[Path]:
    """In the order of time."""
    if path.is_file():
        return [path]
    if (metadata := path / "metadata.yaml").is_file():
        listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        files = [path / Path(name).name for name in listed["relative_file_paths"]]
        for missing in (file for file in files if not file.exists()):
            raise VprError(f"{metadata} lists {missing.name}, which is missing")
        return files
    # After a kill, a file may be there both plain and half packed. The plain one sorts first.
    by_name: dict[str, Path] = {}
    for file in natsorted(path.iterdir()):
        if (name := file.name.removesuffix(PACKED)).endswith(DATA_SUFFIXES):
            by_name.setdefault(name, file)
    if len({Path(name).stem.rpartition("_")[0] or name for name in by_name}) != 1:
        raise VprError(f"{path} is not one bag; name one of its files: {', '.join(by_name)}")
    return list(by_name.values())

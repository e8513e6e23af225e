"""An RViz configuration that opens on a map."""

from pathlib import Path

import numpy as np
import yaml

from vpr_ros.mapping.layout import layout
from vpr_ros.maps.map import Map

VIEW_PIXELS = (900, 700)  # of the configured window, less its panels and a margin
MIN_EXTENT = 2.0  # metres that are shown of a map of one place


def write_config(template: Path, map: Map, out: Path) -> None:
    drawn = layout(map)
    frame_id, points = drawn.frame_id, drawn.kept_points()
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    x, y = (low + high) / 2
    pixels_per_metre = np.min(VIEW_PIXELS / np.maximum(high - low, MIN_EXTENT))

    config = yaml.safe_load(template.read_bytes())
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = frame_id
    manager["Views"]["Current"] |= {"X": float(x), "Y": float(y), "Scale": float(pixels_per_metre)}
    out.write_text(yaml.safe_dump(config))

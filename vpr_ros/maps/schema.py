"""The tables of map.db, format by format."""

FORMAT = 2

FORMAT_1 = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE recordings (id INTEGER PRIMARY KEY, name TEXT NOT NULL, frame_id TEXT NOT NULL)",
    """CREATE TABLE places (
        id INTEGER PRIMARY KEY, recording INTEGER NOT NULL REFERENCES recordings,
        name TEXT NOT NULL, stamp INTEGER, pose TEXT, fix TEXT, label TEXT NOT NULL DEFAULT ''
    )""",
    "CREATE TABLE images (place INTEGER PRIMARY KEY REFERENCES places, data BLOB NOT NULL)",
)

ADDED_IN_FORMAT_2 = (
    # The size is that of the stored images. Calibration and mounting are JSON, and 'null' if they
    # are not known. A row never changes, as the points of earlier revisions refer to it.
    """CREATE TABLE cameras (
        id INTEGER PRIMARY KEY, recording INTEGER NOT NULL REFERENCES recordings,
        width INTEGER NOT NULL, height INTEGER NOT NULL,
        calibration TEXT NOT NULL, mounting TEXT NOT NULL,
        UNIQUE (recording, width, height, calibration, mounting)
    )""",
    "ALTER TABLE places ADD COLUMN camera INTEGER REFERENCES cameras",
    # A removed place keeps its row, so that later places keep their numbers. It has no image.
    "ALTER TABLE places ADD COLUMN removed INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE places ADD COLUMN radius REAL",  # in metres, that its label covers
    "CREATE INDEX areas ON places (radius) WHERE radius IS NOT NULL",
    # Where a robot has recorded with several cameras at once: the recording of the first.
    "ALTER TABLE recordings ADD COLUMN rig INTEGER REFERENCES recordings",
    """CREATE TABLE edges (
        source INTEGER NOT NULL REFERENCES places, target INTEGER NOT NULL REFERENCES places,
        kind TEXT NOT NULL, PRIMARY KEY (source, target, kind)
    ) WITHOUT ROWID""",
    f"PRAGMA user_version = {FORMAT}",
)

# The kinds of edge.
DRIVEN = "driven"  # from a place to the next one of its recording
LOOP = "loop"  # to an earlier place at the same location

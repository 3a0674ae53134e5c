"""What the tests of endurance share: their sizes, and a way to ask for each format."""

import os

SOAK = int(os.environ.get("FILTERDECODE_SOAK", 1))

FORMATS = {
    "json": {"include_relations": "on"},
    "pgoutput": {"proto_version": "1"},
    "wal2json": {"format-version": "2"},
}


def amount(quick: int, long: int) -> int:
    """The long form is reached at FILTERDECODE_SOAK=20."""
    return quick if SOAK == 1 else max(quick, long * SOAK // 20)

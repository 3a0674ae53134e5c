import pytest

from harness.database import Database
from harness.program import Copy


@pytest.fixture
def copy(db, server):
    """The source is "db", and the target is an empty database on the same server."""
    with Database(server) as target:
        yield Copy(db, target)

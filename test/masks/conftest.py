import pytest

from harness.masks import install


@pytest.fixture
def users(db):
    """The extension with a known key, a table, and a slot, which this returns."""
    install(db)
    db("CREATE TABLE users (id int PRIMARY KEY, email text, name text, password text)")
    return db.slot()

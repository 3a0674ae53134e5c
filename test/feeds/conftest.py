import pytest

from harness.masks import install


@pytest.fixture
def shop(db):
    """The extension with a known key, and two tables."""
    install(db)
    db("""CREATE TABLE users (id int PRIMARY KEY, tenant int NOT NULL, email text);
          CREATE TABLE orders (id int PRIMARY KEY, tenant int NOT NULL, total int);
          ALTER TABLE users REPLICA IDENTITY FULL;
          ALTER TABLE orders REPLICA IDENTITY FULL""")
    return db

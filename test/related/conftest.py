import pytest

from harness.routes import SHOP


@pytest.fixture
def shop(db):
    """Order 10 and item 100 are tenant 1's, and so on."""
    db(SHOP)
    return db

import pytest


@pytest.fixture
def slot(db):
    db("CREATE EXTENSION filterdecode;"
       "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY, v int);"
       "CREATE PUBLICATION everything FOR ALL TABLES")
    return db.slot()

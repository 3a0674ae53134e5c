import pytest


@pytest.fixture
def db(db):
    """With the extension, for the statistics, and a table that most tests need."""
    db("""CREATE EXTENSION filterdecode;
          CREATE TABLE t (id int, tenant int NOT NULL, body text, PRIMARY KEY (id, tenant));
          ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
          CREATE SEQUENCE ids;
          CREATE FUNCTION fill(count int, tenant int, body text = '') RETURNS void LANGUAGE sql
              AS 'INSERT INTO t SELECT nextval(''ids''), $2, $3 FROM generate_series(1, $1)'""")
    return db

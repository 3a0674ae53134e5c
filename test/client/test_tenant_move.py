"""One tenant of a schema without tenant columns moves to its own database, under writers."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.program import rows
from harness.soak import SOAK, amount
from harness.tenancy import JOINS, SCHEMA, TenantWrites


@pytest.mark.parametrize("seed", range(SOAK, SOAK + amount(1, 10)))
def test_the_target_ends_with_exactly_the_join(copy, seed):
    copy.source(SCHEMA)
    workload = TenantWrites(copy.source, random.Random(seed), moves=True)

    with copy.start(root="tenants", row_filter="id = 2") as follower:
        list(workload.commits(100))
        follower.wait_for_output("following the source")
        list(workload.commits(150))
        follower.kill()
    list(workload.commits(50))
    copy.source("""INSERT INTO projects VALUES (-1, 1); INSERT INTO tasks VALUES (-1, 'c', -1);
                   INSERT INTO comments VALUES (-1, -1, 'c')""")
    copy.source("UPDATE projects SET tenant = 2 WHERE id = -1")
    assert "repaired public.comments" in copy.once()
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(copy.run, "finish")
        while not finished.done():
            copy.source("INSERT INTO projects VALUES (-nextval('ids'), 1)")
    finished.result()

    for table, join in JOINS.items():
        assert rows(copy.target, f"TABLE {table}") == rows(
            copy.source, f"SELECT t.* FROM {join} WHERE root.id = 2")
    foreign_keys = """SELECT conname FROM pg_constraint
                      WHERE contype = 'f' AND conparentid = 0 ORDER BY 1"""
    assert copy.target(foreign_keys) == copy.source(foreign_keys)
    assert copy.slots() == []

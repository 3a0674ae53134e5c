"""A small schema, options and short forms for tests of related tables."""

from typing import Any

from harness.database import Event

SHOP = """
CREATE EXTENSION filterdecode;
CREATE TABLE tenants (id int PRIMARY KEY, plan text NOT NULL DEFAULT 'free');
CREATE TABLE orders (id int PRIMARY KEY, tenant int NOT NULL REFERENCES tenants ON DELETE CASCADE
                     DEFERRABLE);
CREATE TABLE items (id int PRIMARY KEY, ord int NOT NULL REFERENCES orders ON DELETE CASCADE
                    DEFERRABLE);
CREATE UNIQUE INDEX orders_identity ON orders (tenant, id);
CREATE UNIQUE INDEX items_identity ON items (ord, id);
ALTER TABLE orders REPLICA IDENTITY USING INDEX orders_identity;
ALTER TABLE items REPLICA IDENTITY USING INDEX items_identity;
INSERT INTO tenants VALUES (1), (2), (3);
INSERT INTO orders VALUES (10, 1), (20, 2), (30, 3);
INSERT INTO items VALUES (100, 10), (200, 20);
"""
ROUTED = {"root": "tenants", "route_by": "id"}
TENANT_1 = {"root": "tenants", "row_filter": "id = 1"}


def routed(events: list[Event]) -> list[tuple[Any, ...]]:
    """Each event's op, table and route, then its row's id."""
    return [(event["op"], event["table"], event.get("route"),
             *([(event.get("new") or event.get("key") or event["old"])["id"]]
               if event["op"] in ("insert", "update", "upsert", "delete") else []))
            for event in events]

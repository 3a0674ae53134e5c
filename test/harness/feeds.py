"""Setting feeds, and saying briefly what their readers get."""

from typing import Any

from harness.database import Database, Event, Session, Slot, option_pairs


def set_feed(db: Session, name: str, **options: Any) -> None:
    db("SELECT filterdecode.set_feed(%s, VARIADIC %s::text[])", name, option_pairs(options))


def fed_slot(db: Database, **options: Any) -> Slot:
    """A slot whose feed is older than it is."""
    name = f"{db.name}_feed{db.value('SELECT count(*) FROM filterdecode.feeds')}"
    set_feed(db, name, **options)
    db("SELECT pg_create_logical_replication_slot(%s, 'filterdecode')", name)
    return Slot(db, name)


def gist(events: list[Event]) -> list[tuple[Any, ...]]:
    """Each event's op and table, and the values of its new row."""
    return [(event["op"], event["table"], *event.get("new", {}).values()) for event in events]

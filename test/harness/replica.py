"""A strict consumer of the JSON format, to compare with the rule's SELECT."""

import json
from collections import defaultdict
from typing import Any, Iterable, NamedTuple, Optional

from harness.database import Event


def canonical(rows: Iterable[Event]) -> list[str]:
    """Rows in a form that can be compared as a multiset."""
    return sorted(json.dumps(row, sort_keys=True, default=str) for row in rows)


class Held(NamedTuple):
    row: Event
    route: Any
    table: Optional[str]  # a view's rows come from inheritance children too; None is any


class Replica:
    """Fails on any event that does not fit the rows that it holds.

    A row that moved in by an upsert lacks the columns that were listed as unchanged.
    """

    def __init__(self, tolerate_unknown_deletes: bool = False) -> None:
        self._copies: dict[str, list[Held]] = defaultdict(list)
        self._tolerate_unknown_deletes = tolerate_unknown_deletes
        self.told: set[str] = set()  # copies that had a skipped or a stale event

    def load(self, name: str, rows: Iterable[Event], route: Any = None) -> None:
        self._copies[name] += [Held(row, route, None) for row in rows]

    def rows(self, name: str) -> list[Event]:
        """A copy's rows; its name is the view's, or else schema.table."""
        return [held.row for held in self._copies[name]]

    def routed_rows(self, name: str) -> list[tuple[Any, Event]]:
        return [(held.route, held.row) for held in self._copies[name]]

    def apply(self, events: Iterable[Event]) -> None:
        for event in events:
            if "table" in event:
                table = f"{event['schema']}.{event['table']}"
                self._apply(event.get("view") or table, table, event)

    def _apply(self, name: str, table: str, event: Event) -> None:
        op, copy = event["op"], self._copies[name]
        if op in ("skipped", "stale"):
            self.told.add(name)
        elif op == "truncate":
            copy[:] = [held for held in copy if held.table not in (None, table)
                       or held.route != event.get("route", held.route)]
            if event.get("resync") and "route" not in event:
                self.told.discard(name)
        elif op == "insert":
            assert "unchanged" not in event, event
            assert "key" not in event or name in self.told or (
                self._find(copy, table, event) is None), f"duplicate: {event}"
            copy.append(Held(event["new"], event.get("route"), table))
        elif op in ("update", "upsert", "delete"):
            self._replace(copy, table, event, strict=name not in self.told)

    def _replace(self, copy: list[Held], table: str, event: Event, strict: bool) -> None:
        index = self._find(copy, table, event)
        may_be_absent = event["op"] == "upsert" or (
            event["op"] == "delete" and self._tolerate_unknown_deletes)
        old = copy.pop(index).row if index is not None else {}
        if strict:
            assert index is not None or may_be_absent, f"no such row: {event}"
            assert old.items() <= event.get("old", old).items(), f"wrong old row: {event}"
        if event["op"] != "delete":
            kept = {name: old[name] for name in event.get("unchanged", []) if name in old}
            copy.append(Held({**kept, **event["new"]}, event.get("route"), table))

    @staticmethod
    def _find(copy: list[Held], table: str, event: Event) -> Optional[int]:
        wanted = event["key"] if "key" in event else event["old"]
        for index, held in enumerate(copy):
            if held.table in (None, table) and held.route == event.get("route") and all(
                    held.row.get(name) == value for name, value in wanted.items()):
                return index
        return None

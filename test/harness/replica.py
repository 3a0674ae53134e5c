"""A strict consumer of the JSON format, to compare with the rule's SELECT."""

import json
from collections import defaultdict
from typing import Any, Iterable, Optional

from harness.database import Event


def canonical(rows: Iterable[Event]) -> list[str]:
    """Rows in a form that can be compared as a multiset."""
    return sorted(json.dumps(row, sort_keys=True, default=str) for row in rows)


class Replica:
    """Fails on any event that does not fit the rows that it holds."""

    def __init__(self, tolerate_unknown_deletes: bool = False) -> None:
        self._copies: dict[str, list[tuple[Any, Event]]] = defaultdict(list)
        self._tolerate_unknown_deletes = tolerate_unknown_deletes
        self.told: set[str] = set()  # copies that had a skipped or a stale event

    def load(self, name: str, rows: Iterable[Event], route: Any = None) -> None:
        self._copies[name] += [(route, row) for row in rows]

    def rows(self, name: str) -> list[Event]:
        """A copy's rows; its name is the view's, or else schema.table."""
        return [row for _, row in self._copies[name]]

    def routed_rows(self, name: str) -> list[tuple[Any, Event]]:
        return list(self._copies[name])

    def apply(self, events: Iterable[Event]) -> None:
        for event in events:
            if "table" in event:
                self._apply(event.get("view") or f"{event['schema']}.{event['table']}", event)

    def _apply(self, name: str, event: Event) -> None:
        op, copy = event["op"], self._copies[name]
        if op in ("skipped", "stale"):
            self.told.add(name)
        elif op == "truncate":
            copy.clear()
            if event.get("resync"):
                self.told.discard(name)
        elif op == "insert":
            assert "unchanged" not in event, event
            assert "key" not in event or self._find(copy, event) is None, f"duplicate: {event}"
            copy.append((event.get("route"), event["new"]))
        elif op in ("update", "upsert", "delete"):
            self._replace(copy, event)

    def _replace(self, copy: list[tuple[Any, Event]], event: Event) -> None:
        index = self._find(copy, event)
        may_be_absent = event["op"] == "upsert" or (
            event["op"] == "delete" and self._tolerate_unknown_deletes)
        assert index is not None or may_be_absent, f"no such row: {event}"
        old = copy.pop(index)[1] if index is not None else {}
        assert index is None or event.get("old", old) == old, f"wrong old row: {event}"
        if event["op"] != "delete":
            kept = {name: old[name] for name in event.get("unchanged", []) if name in old}
            copy.append((event.get("route"), {**kept, **event["new"]}))

    @staticmethod
    def _find(copy: list[tuple[Any, Event]], event: Event) -> Optional[int]:
        wanted = event["key"] if "key" in event else event["old"]
        for index, (route, row) in enumerate(copy):
            if route == event.get("route") and all(row.get(k) == v for k, v in wanted.items()):
                return index
        return None

"""A consumer that follows migrations, to compare with the rule's SELECT after DDL."""

from typing import Any, Iterable, Optional

from harness.database import Event
from harness.replica import canonical

Name = tuple[str, str, Optional[str]]  # schema, table and view


def name_of(event: Event) -> Name:
    return event["schema"], event["table"], event.get("view")


def comparable(rows: Iterable[Event]) -> list[str]:
    """A column that is absent counts as NULL, as a nullable new column is not announced."""
    return canonical({name: value for name, value in row.items() if value is not None}
                     for row in rows)


class MigratedCopies:
    """Applies JSON events strictly, but for the copies that it has been told are stale."""

    def __init__(self, with_schemas: bool = False) -> None:
        self.with_schemas = with_schemas
        self.rows: dict[Name, list[Event]] = {}
        self.columns: dict[Name, list[str]] = {}  # as schema events gave them
        self.told: dict[Name, list[Event]] = {}

    def load(self, name: Name, rows: Iterable[Event]) -> None:
        self.rows[name] = list(rows)
        self.told.pop(name, None)

    def apply(self, events: Iterable[Event]) -> None:
        for event in events:
            if event["op"] in ("stale", "skipped"):
                self.told.setdefault(name_of(event), []).append(event)
            elif event["op"] == "schema":
                self._change_schema(event)
            elif event["op"] == "truncate":
                self.load(name_of(event), []) if event.get("resync") else self._held(event).clear()
            elif "table" in event:
                self._change_row(event)

    def _held(self, event: Event) -> list[Event]:
        return self.rows.setdefault(name_of(event), [])

    def _change_row(self, event: Event) -> None:
        rows = self._held(event)
        old: Event = {}
        if event["op"] != "insert":
            wanted = event.get("key") or event["old"]
            found = [row for row in rows if all(row.get(k) == v for k, v in wanted.items())]
            if found:
                old = found[0]
                rows.remove(old)
            else:
                rows.append({**wanted, "no row for": event["op"]})  # only stale can excuse it
        if "new" in event:
            kept = {name: old.get(name) for name in event.get("unchanged", [])}
            rows.append({**kept, **event["new"]})

    def _change_schema(self, event: Event) -> None:
        assert self.with_schemas
        name = name_of(event)
        if event.get("dropped") or event.get("created"):
            for held in self.rows, self.columns, self.told:
                held.pop(name, None)
        if event.get("dropped"):
            return
        if "was" in event:
            assert name not in self.rows, f"the name is still taken: {event}"
            old = (event["was"]["schema"], event["was"]["table"], name[2])
            self._rename(old, name)
        self.columns[name] = [column["name"] for column in event["columns"]]
        self.rows[name] = [{column["name"]: self._value(row, column) for column in event["columns"]}
                           for row in self.rows.get(name, [])]

    def _rename(self, old: Name, new: Name) -> None:
        self.rows[new] = self.rows.pop(old, [])
        self.columns.pop(old, None)
        if old in self.told:
            self.told[new] = self.told.pop(old)

    @staticmethod
    def _value(row: Event, column: Event) -> Any:
        return row.get(column["was"]) if "was" in column else column.get("fill")

    def wrong(self, results: dict[Name, list[Event]]) -> list[Name]:
        """The copies that differ from the rule's results, of which the consumer was not told."""
        return sorted((name for name in {*results, *self.rows} - set(self.told)
                       if comparable(self.rows.get(name, [])) != comparable(results.get(name, []))),
                      key=str)

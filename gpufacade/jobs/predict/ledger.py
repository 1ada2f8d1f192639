"""The SQLite file in which `predict` records what it has done: tables of JSON values, by name."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, MutableMapping
from pathlib import Path
from typing import Any

import orjson

from gpufacade.io.layout import RESULTS_MARKER

LEDGER = f"{RESULTS_MARKER}/predict.sqlite"
VERSION = 4  # in PRAGMA user_version, which 0.1.0 and 0.2.0 left at 0

# The exclusive lock keeps other runs out, and lets the log work on network file systems.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
"""


class Ledger:
    """Any thread may use it. Changes since the last `commit` are lost at `close`."""

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
        self._lock = threading.Lock()

    def begin(self) -> None:
        self._connection.executescript(_SETUP)

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def commit(self) -> None:
        with self._lock:
            self._connection.commit()

    def close(self) -> None:
        with self._lock:  # after Ctrl-C, other threads may still be at work
            self._connection.close()


class Table(MutableMapping[str, Any]):
    """One of the ledger's tables, as a dict that goes through its names in order."""

    _load: Callable[[str], Any] = staticmethod(json.loads)
    _dump: Callable[[Any], str] = staticmethod(json.JSONEncoder(separators=(",", ":")).encode)

    def __init__(self, ledger: Ledger, title: str) -> None:
        self._query, self._title = ledger.query, title
        self._query(f"CREATE TABLE IF NOT EXISTS {title} (name TEXT PRIMARY KEY, value TEXT)")

    def __getitem__(self, name: str) -> Any:
        if rows := self._query(f"SELECT value FROM {self._title} WHERE name = ?", name):
            return self._load(rows[0][0])
        raise KeyError(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._query(f"REPLACE INTO {self._title} VALUES (?, ?)", name, self._dump(value))

    def __delitem__(self, name: str) -> None:
        self._query(f"DELETE FROM {self._title} WHERE name = ?", name)

    def __iter__(self) -> Iterator[str]:
        return (name for (name,) in self._query(f"SELECT name FROM {self._title} ORDER BY name"))

    def __len__(self) -> int:
        return int(self._query(f"SELECT count(*) FROM {self._title}")[0][0])


class NumberTable(Table):
    """For large values. orjson is several times quicker, but refuses some files' names."""

    _load = staticmethod(orjson.loads)
    _dump = staticmethod(lambda value: orjson.dumps(value).decode())

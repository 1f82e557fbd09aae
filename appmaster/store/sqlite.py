"""A store in one SQLite file, for a master and clients that share a host."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from appmaster.errors import UnavailableError
from appmaster.store import FORMAT, Changes, FencedError, Records, check_format, in_present_format, state_lost

_MOST_VALUES = 998  # in one statement, before SQLite 3.32
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS owner (format INTEGER NOT NULL, epoch INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    f"INSERT INTO owner SELECT {FORMAT}, 0 WHERE NOT EXISTS (SELECT * FROM owner)",
)


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._epoch = 0
        self._database: sqlite3.Connection | None = None

    def create(self, records: Records) -> None:
        with suppress(OSError):  # SQLite names the obstacle
            self._path.touch(0o600)
        with self._transaction("IMMEDIATE") as database:
            for statement in _SCHEMA:
                database.execute(statement)
            _replace_all(database, records)

    def read(self) -> Records:
        with self._transaction("DEFERRED") as database:
            return in_present_format(*self._read(database))

    def take_over(self) -> tuple[int, Records]:
        with self._transaction("DEFERRED") as database:
            self._check(database)  # before anything is written
        with self._explained():
            database.execute("PRAGMA journal_mode = WAL")
        with self._transaction("IMMEDIATE") as database:
            records, format = self._read(database)
            if format != FORMAT:
                _replace_all(database, records := in_present_format(records, format))
            database.execute("UPDATE owner SET epoch = epoch + 1")
            (self._epoch,) = database.execute("SELECT epoch FROM owner").fetchone()
        return self._epoch, records

    def commit(self, changes: Changes) -> None:
        with self._transaction("IMMEDIATE") as database:
            (epoch,) = database.execute("SELECT epoch FROM owner").fetchone()
            if epoch != self._epoch:
                raise FencedError(f"master {epoch} has taken over from this one, number {self._epoch}")
            kept = [each for change in changes.items() if change[1] is not None for each in change]
            gone = [key for key, value in changes.items() if value is None]
            _execute_with_rows(database, "INSERT OR REPLACE INTO records VALUES {}", "(?,?)", kept)
            _execute_with_rows(database, "DELETE FROM records WHERE key IN ({})", "?", gone)

    def delete(self) -> None:
        self.close()
        for ending in ("", "-wal", "-shm"):
            Path(f"{self._path}{ending}").unlink(missing_ok=True)

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _read(self, database: sqlite3.Connection) -> tuple[Records, int]:
        format = self._check(database)
        return dict(database.execute("SELECT key, value FROM records")), format

    def _check(self, database: sqlite3.Connection) -> int:
        """Returns the format."""
        if not database.execute("SELECT * FROM sqlite_master WHERE name = 'owner'").fetchone():
            raise state_lost(self._path, "is empty")
        (format,) = database.execute("SELECT format FROM owner").fetchone()
        check_format(format)
        return int(format)

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        with self._explained():
            if not self._database:
                if not self._path.exists():
                    raise state_lost(self._path)
                self._database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
                self._database.execute("PRAGMA synchronous = FULL")
                self._database.execute("PRAGMA cache_size = 32")  # pages; records are read only once
            with self._database:
                self._database.execute(f"BEGIN {mode}")
                yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise state_lost(self._path, f"is damaged ({error})") from None
            raise UnavailableError(f"{self._path}: {error}") from None


def _execute_with_rows(
    database: sqlite3.Connection, statement: str, row: str, values: Sequence[object]
) -> None:
    """Many rows a statement. `executemany` would wait for the busy event loop's GIL after every row."""
    for start in range(0, len(values), _MOST_VALUES):
        some = values[start : start + _MOST_VALUES]
        database.execute(statement.format(",".join([row] * (len(some) // row.count("?")))), some)


def _replace_all(database: sqlite3.Connection, records: Records) -> None:
    database.execute("DELETE FROM records")
    database.executemany("INSERT INTO records VALUES (?, ?)", records.items())
    database.execute("UPDATE owner SET format = ?", [FORMAT])

"""The decision log's SQLite file: opening it, migrating it, and noticing that it is gone."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from feint.core.errors import warn
from feint.runtime.log_format import (
    APPLICATION_ID,
    COLUMN_TYPES,
    FORMAT_1,
    FORMAT_VERSION,
    NOT_IN_FORMAT_1,
    TO_FORMAT_2,
    LogBusyError,
    LogError,
    LogGoneError,
)

ROWS_AT_ONCE = 25_000
_PATIENCE = 60.0  # seconds to wait for another program's write


class Database:
    format: int  # as it was at the start of the latest transaction

    def __init__(self, path: Path, create: bool, wait: bool) -> None:
        if not create and not path.exists():
            raise LogError(f"There is no log {path}.")
        if not path.parent.is_dir():
            raise LogError(f"The log {path} cannot be written: there is no folder {path.parent}.")
        self.path, self._file = path, path.resolve()
        self._wal = Path(f"{self._file}-wal")  # where SQLite keeps the latest commits
        self._opened: dict[Path, os.stat_result] = {}
        self._unlocked: os.stat_result | None = None
        self._written, self._unflushed, self.format = False, False, 0
        if create:
            self._set_aside_stray_commits()
        with self.explaining():
            self.connection = sqlite3.connect(
                self._file.as_uri() + ("" if create else self._reading_mode()),
                timeout=_PATIENCE * wait,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
        try:
            self._prepare(create)
        except BaseException:
            self.connection.close()
            raise

    def close(self) -> None:
        with suppress(LogError):
            self.require_in_place()
        if self._emptied():
            self._file.unlink()  # or closing would copy a few pages to it, and make a damaged log
        self._opened = {}
        self.connection.close()

    @contextmanager
    def transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk once the block has ended. Writers take turns.

        The first write to a log of format 1 migrates it, as part of that write.
        """
        if write and not self._in_place(self._file):  # after the commit, the WAL is checked too
            self.require_in_place()
        try:
            with self.connection as sql:
                sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if self.format < FORMAT_VERSION:  # another program may have migrated it
                    self.format = self._stored_format()
                if write and self.format == 1:
                    _migrate(sql)
                yield sql
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None
        if write:
            self._written, self._unflushed, self.format = True, True, FORMAT_VERSION
            self.require_in_place()
        elif self._unlocked and self._file.stat().st_mtime_ns != self._unlocked.st_mtime_ns:
            raise LogBusyError(f"The log {self.path} was written while it was read. Try again.")

    def stored(self, columns: Iterable[str]) -> str:
        """The columns for a query. Those that this log's format lacks are null."""
        absent = NOT_IN_FORMAT_1 if self.format == 1 else frozenset()
        return ", ".join("NULL" if name in absent else name for name in columns)

    def blocks(
        self, table: str, columns: Sequence[str], clauses: str, values: Sequence[object] = ()
    ) -> Iterator[pl.DataFrame]:
        """The rows of a query, in at least one block."""
        schema = pl.Schema({name: COLUMN_TYPES[name] for name in columns})
        query = f"SELECT {self.stored(columns)} FROM {table} {clauses}"
        with self.explaining():
            cursor = self.connection.execute(query, values)
            while True:
                rows = cursor.fetchmany(ROWS_AT_ONCE)
                with self.checking(f"the table of {table}"):
                    block = pl.DataFrame(rows, schema, orient="row")
                yield block
                if len(rows) < ROWS_AT_ONCE:
                    return

    def require_in_place(self) -> None:
        """SQLite would go on writing to a file that nobody can find."""
        if self._in_place(self._file) and self._in_place(self._wal):
            return
        # A moved file lacks the latest commits until they are copied to it. Another WAL in the
        # place of ours is a new log's, which must be left alone.
        if not self._emptied() and (self._in_place(self._wal) or not self._wal.exists()):
            with suppress(LogError):
                self._flush("TRUNCATE")
        raise LogGoneError(
            f"The log {self.path} was moved, deleted or replaced while in use. Put it back, or "
            "start again to begin a new one."
        )

    def tend(self) -> None:
        self.require_in_place()
        if self._unflushed:  # a busy WAL keeps its size, since a file that grows is slow to sync
            self._flush("PASSIVE" if self._written else "TRUNCATE")
        self._written = False

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    @contextmanager
    def checking(self, part: str) -> Iterator[None]:
        """Around the reading of values, to which SQLite allows any type."""
        try:
            yield
        except (ValueError, TypeError, KeyError, pl.exceptions.PolarsError):
            raise LogError(f"The log {self.path} is damaged: {part} cannot be read.") from None

    def last_number(self, table: str) -> int:
        try:
            return self.connection.execute(f"SELECT max(number) FROM {table}").fetchone()[0] or 0
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.DatabaseError) -> LogError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return LogError(f"{self.path} is not a decision log.")
        kind = LogBusyError if code == sqlite3.SQLITE_BUSY else LogError
        return kind(f"The log {self.path} cannot be used: {error}.")

    def _flush(self, mode: str) -> None:
        with self.explaining():
            busy, _, _ = self.connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        self._unflushed = bool(busy) or mode != "TRUNCATE"

    def _in_place(self, path: Path) -> bool:
        if (opened := self._opened.get(path)) is None:
            return True
        now = _stat(path)
        return bool(now and os.path.samestat(now, opened) and (now.st_size or path is self._wal))

    def _emptied(self) -> bool:
        """As by a rotation that copies the file, and then truncates it."""
        now, opened = _stat(self._file), self._opened.get(self._file)
        return bool(now and opened and os.path.samestat(now, opened) and not now.st_size)

    def _set_aside_stray_commits(self) -> None:
        """SQLite deletes a WAL that it finds beside a new file, though it is a moved log's end."""
        wal, file = _stat(self._wal), _stat(self._file)
        if wal and wal.st_size and not (file and file.st_size):
            kept = Path(f"{self._file}.{time.time_ns()}-wal")
            with suppress(FileNotFoundError):  # another program was first
                self._wal.rename(kept)
                warn(
                    f"{kept} may hold the last decisions of an earlier log at {self.path}. If that "
                    "log was moved to NAME, rename this file to NAME-wal before you open it."
                )

    def _reading_mode(self) -> str:
        """Even a reader makes files beside a log, unless it takes no locks."""
        if os.access(self._file, os.W_OK) and os.access(self._file.parent, os.W_OK):
            return "?mode=rw"
        if self._wal.exists():
            return "?mode=ro"
        self._unlocked = self._file.stat()
        return "?immutable=1"

    def _prepare(self, create: bool) -> None:
        with self.explaining():
            with self.connection as sql:
                sql.execute("BEGIN IMMEDIATE" if create else "BEGIN")
                if create and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                    if not self._wal.exists():  # a moved log's index, maybe still in use
                        Path(f"{self._file}-shm").unlink(missing_ok=True)
                    for statement in (*FORMAT_1, f"PRAGMA application_id = {APPLICATION_ID}"):
                        sql.execute(statement)
                    _migrate(sql)
                self.format = self._stored_format()
            if create:
                sql.execute("PRAGMA journal_mode = WAL")
                sql.execute("PRAGMA user_version").fetchone()  # a read, which opens the WAL
            sql.execute("PRAGMA synchronous = FULL")
            sql.execute("PRAGMA fullfsync = ON")  # macOS flushes its disks only so
        self._opened = {path: now for path in (self._file, self._wal) if (now := _stat(path))}

    def _stored_format(self) -> int:
        (application,) = self.connection.execute("PRAGMA application_id").fetchone()
        (version,) = self.connection.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise LogError(f"{self.path} is not a decision log.")
        if version > FORMAT_VERSION:
            raise LogError(
                f"The log {self.path} has format {version}, and this feint reads up to "
                f"{FORMAT_VERSION}. Upgrade feint."
            )
        # The tables tell, since a service of an earlier release that still runs sets the version.
        query = "SELECT 1 FROM sqlite_master WHERE name = 'outcomes'"
        return 2 if self.connection.execute(query).fetchone() else 1


def _migrate(sql: sqlite3.Connection) -> None:
    for statement in (*TO_FORMAT_2, f"PRAGMA user_version = {FORMAT_VERSION}"):
        sql.execute(statement)


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None

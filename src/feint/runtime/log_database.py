"""The decision log's SQLite file: opening it, migrating it, and noticing that it is gone."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from feint.runtime.log_format import (
    APPLICATION_ID,
    FORMAT_1,
    FORMAT_VERSION,
    NOT_IN_FORMAT_1,
    TO_FORMAT_2,
    LogBusyError,
    LogError,
)

_PATIENCE = 60.0  # seconds to wait for another program's write


class Database:
    format: int  # as it was at the start of the latest transaction

    def __init__(self, path: Path, create: bool) -> None:
        if not create and not path.exists():
            raise LogError(f"There is no log {path}.")
        if not path.parent.is_dir():
            raise LogError(f"The log {path} cannot be written: there is no folder {path.parent}.")
        self.path, self._file = path, path.resolve()
        self._wal = Path(f"{self._file}-wal")  # where SQLite keeps the latest commits
        self._opened: list[tuple[Path, os.stat_result]] = []
        self._unlocked: os.stat_result | None = None
        self._written, self.format = False, 0
        with self.explaining():
            self.connection = sqlite3.connect(
                self._file.as_uri() + ("" if create else self._reading_mode()),
                timeout=_PATIENCE,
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
        self.connection.close()

    @contextmanager
    def transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk once the block has ended. Writers take turns.

        The first write to a log of format 1 migrates it, as part of that write.
        """
        if write:
            self.require_in_place()
        with self.explaining(), self.connection as sql:
            sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if self.format < FORMAT_VERSION:  # another program may have migrated it
                self.format = self._stored_format()
            if write and self.format == 1:
                _migrate(sql)
            yield sql
        if write:
            self._written, self.format = True, FORMAT_VERSION
            self.require_in_place()
        elif self._unlocked and self._file.stat().st_mtime_ns != self._unlocked.st_mtime_ns:
            raise LogBusyError(f"The log {self.path} was written while it was read. Try again.")

    def stored(self, columns: Iterable[str]) -> str:
        """The columns for a query. Those that this log's format lacks are null."""
        absent = NOT_IN_FORMAT_1 if self.format == 1 else frozenset()
        return ", ".join("NULL" if name in absent else name for name in columns)

    def require_in_place(self) -> None:
        """SQLite would go on writing to a file that nobody can find."""
        if all(_in_place(path, opened) for path, opened in self._opened):
            return
        # A moved file lacks the latest commits until they are copied to it. One that was emptied
        # where it stands is left so, since a few pages would make a damaged log of it.
        if not (self._file.exists() and _emptied(self._file, self._opened[0][1])):
            with suppress(sqlite3.DatabaseError):
                self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        raise LogError(
            f"The log {self.path} was moved, deleted or replaced while in use. Put it back, or "
            "start again to begin a new one."
        )

    def tend(self) -> None:
        self.require_in_place()
        if self._written:
            with self.explaining():
                _, pages, copied = self.connection.execute("PRAGMA wal_checkpoint").fetchone()
            self._written = not 0 <= pages == copied

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise LogError(f"{self.path} is not a decision log.") from None
            kind = LogBusyError if code == sqlite3.SQLITE_BUSY else LogError
            raise kind(f"The log {self.path} cannot be used: {error}.") from None

    @contextmanager
    def checking(self, part: str) -> Iterator[None]:
        """Around the reading of values, to which SQLite allows any type."""
        try:
            yield
        except (ValueError, TypeError, KeyError, pl.exceptions.PolarsError):
            raise LogError(f"The log {self.path} is damaged: {part} cannot be read.") from None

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
                    for statement in (*FORMAT_1, f"PRAGMA application_id = {APPLICATION_ID}"):
                        sql.execute(statement)
                    _migrate(sql)
                self.format = self._stored_format()
            if create:
                sql.execute("PRAGMA journal_mode = WAL")
                sql.execute("PRAGMA user_version").fetchone()  # a read, which opens the WAL
            sql.execute("PRAGMA synchronous = FULL")
            sql.execute("PRAGMA fullfsync = ON")  # macOS flushes its disks only so
        files = self.path.absolute(), self._wal
        self._opened = [(path, path.stat()) for path in files if path.exists()]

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


def _in_place(path: Path, opened: os.stat_result) -> bool:
    try:
        now = os.stat(path)
    except OSError:
        return False
    return os.path.samestat(now, opened) and (now.st_size > 0 or path.name.endswith("-wal"))


def _emptied(path: Path, opened: os.stat_result) -> bool:
    now = path.stat()
    return os.path.samestat(now, opened) and not now.st_size

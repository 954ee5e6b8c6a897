"""The trial store: an SQLite file of finished trials. docs/formats.md describes it."""

import json
import math
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from svmcurves._core.errors import DataError
from svmcurves._storage.atomic import StrPath, check_writable

FORMAT_VERSION = 1
_APPLICATION_ID = 0x53564D43  # "SVMC"
_SCHEMA = (
    "CREATE TABLE sweeps (key TEXT PRIMARY KEY, setting TEXT NOT NULL)",
    """CREATE TABLE trials (
        sweep TEXT NOT NULL REFERENCES sweeps, n_samples INTEGER NOT NULL, trial INTEGER NOT NULL,
        failure TEXT NOT NULL, measurements TEXT NOT NULL, PRIMARY KEY (sweep, n_samples, trial)
    ) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_PATIENCE = 120.0  # seconds to wait for another process's transaction
_WAIT_STEP = 0.1  # SQLite's own wait ignores Ctrl-C, so it is kept short and repeated
_NEW_FILES_JOURNAL = re.compile(rb"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7.{8}\0{4}", re.DOTALL)  # of 0 pages
_PLACE = ("n_samples", "trial", "failure")

Row = dict[str, Any]


class TrialStore:
    """Use as a context manager. Every write is one transaction, so a kill loses at most that one.

    It keeps SQLite's rollback journal: write-ahead logging needs shared memory, which the network
    file systems of clusters lack.
    """

    def __init__(self, path: StrPath, *, create: bool) -> None:
        self.path = Path(path)
        if create:
            check_writable("store", self.path)
        elif not self.path.is_file():
            raise DataError(f"store: {self.path} does not exist.")
        with self._explained():
            self._refuse_foreign_file()
            self._connection = sqlite3.connect(self.path, timeout=_WAIT_STEP, isolation_level=None)
        try:
            with self._transaction("IMMEDIATE" if create else "DEFERRED"):
                self._is_blank = self._check_format(create)
        except BaseException:
            self._connection.close()
            raise

    def __enter__(self) -> "TrialStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def add_sweep(self, key: str, setting: Mapping[str, Any]) -> None:
        with self._transaction("IMMEDIATE"):
            self._execute("INSERT OR IGNORE INTO sweeps VALUES (?, ?)", (key, json.dumps(setting)))

    def settings(self) -> dict[str, dict[str, Any]]:
        with self._explained():
            found = [] if self._is_blank else self._execute("SELECT key, setting FROM sweeps ORDER BY rowid")
            return {key: json.loads(setting) for key, setting in found}

    def save(self, keyed_rows: Iterable[tuple[str, Row]], patience: float = _PATIENCE) -> None:
        """A trial is stored once, whoever computes it. Only a failure gives way to a later result."""
        records = [
            (
                key,
                *(row[name] for name in _PLACE),
                json.dumps({k: _plain(v) for k, v in row.items() if k not in _PLACE}),
            )
            for key, row in keyed_rows
        ]
        with self._transaction("IMMEDIATE", patience):
            self._connection.executemany(
                "INSERT INTO trials VALUES (?, ?, ?, ?, ?) ON CONFLICT (sweep, n_samples, trial) DO UPDATE "
                "SET failure = excluded.failure, measurements = excluded.measurements "
                "WHERE trials.failure != ''",
                records,
            )

    def load(self, key: str) -> list[Row]:
        query = "SELECT n_samples, trial, failure, measurements FROM trials WHERE sweep = ? ORDER BY 1, 2"
        with self._explained():
            return [
                dict(zip(_PLACE, place, strict=True))
                | {
                    name: float("nan" if value is None else value)
                    for name, value in json.loads(values).items()
                }
                for *place, values in self._execute(query, (key,))
            ]

    def _refuse_foreign_file(self) -> None:
        """Judge by the header alone, since merely opening another program's database can change it.

        SQLite must do the reading: closing a plain handle would drop this process's locks on the file.
        """
        if not self.path.exists() or not self.path.stat().st_size:
            return
        with suppress(FileNotFoundError), open(f"{self.path}-journal", "rb") as journal:
            if _NEW_FILES_JOURNAL.match(journal.read(20)):
                return  # cut off while it was being created; SQLite restores it
        address = "file:" + quote(os.fsencode(self.path.resolve()), safe="")
        try:
            with closing(sqlite3.connect(f"{address}?mode=ro&immutable=1", uri=True)) as reader:
                reader.execute("PRAGMA writable_schema = ON")  # accepts a file that a crash left too short
                application = reader.execute("PRAGMA application_id").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            application = None
        if application != _APPLICATION_ID:
            raise self._foreign()

    def _check_format(self, create: bool) -> bool:
        """Returns whether the file is still without tables."""
        application, version, tables = (
            self._execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if application == 0 and tables == 0:
            for statement in _SCHEMA if create else ():
                self._execute(statement)
            return not create
        if application != _APPLICATION_ID:
            raise self._foreign()
        if version > FORMAT_VERSION:
            raise DataError(
                f"store: {self.path} has format version {version}, and this svmcurves reads up to "
                f"{FORMAT_VERSION}. Upgrade svmcurves."
            )
        return False

    def _foreign(self) -> DataError:
        return DataError(
            f"store: {self.path} is not an svmcurves trial store, and was left "
            "untouched. Choose another path."
        )

    @contextmanager
    def _transaction(self, kind: str, patience: float = _PATIENCE) -> Iterator[None]:
        with self._explained(), self._connection:  # which rolls back after an error
            self._execute(f"BEGIN {kind}", patience=patience)
            yield
            self._execute("COMMIT", patience=patience)

    def _execute(
        self, statement: str, values: tuple[Any, ...] = (), patience: float = _PATIENCE
    ) -> sqlite3.Cursor:
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._connection.execute(statement, values)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise DataError(
                f"store: cannot use {self.path} ({error}). Saved trials are safe. If the disk is full, "
                "free some space and run the same sweep again."
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise DataError(
                f"store: {self.path} is damaged ({error}). Restore a copy, or start a new store."
            ) from None


def _plain(value: float) -> float | str | None:
    """JSON has neither NaN nor infinity."""
    return value if math.isfinite(value) else None if math.isnan(value) else str(value)

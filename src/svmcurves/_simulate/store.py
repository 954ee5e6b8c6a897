"""The trial store: an SQLite file of finished trials. docs/formats.md describes it."""

import json
import math
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath, check_writable
from svmcurves._simulate.store_layout import (
    APPLICATION_ID,
    FORMAT_VERSION,
    MIGRATIONS,
    checked_setting,
    checked_trial,
    checksum,
)

_PATIENCE = 120.0  # seconds to wait for another process's transaction
_WAIT_STEP = 0.1  # SQLite's own wait ignores Ctrl-C, so it is kept short and repeated
_NEW_FILES_JOURNAL = re.compile(rb"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7.{8}\0{4}", re.DOTALL)  # of 0 pages
_PLACE = ("n_samples", "trial", "failure")

_DAMAGE = ValueError, LookupError, TypeError  # what reading a damaged row can raise

Row = dict[str, Any]


class DamagedSweepError(DataError):
    """The store's other sweeps can still be read."""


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
        self._connection.text_factory = lambda cell: cell.decode(
            errors="replace"
        )  # damage is found row by row
        try:
            with self._transaction("IMMEDIATE" if create else "DEFERRED"):
                self._version = self._stored_version()
                if create:
                    self._migrate()
        except BaseException:
            self._connection.close()
            raise

    def __enter__(self) -> "TrialStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def add_sweep(self, key: str, setting: Mapping[str, Any]) -> None:
        text = json.dumps(setting)
        with self._transaction("IMMEDIATE"):
            self._execute(
                "INSERT OR IGNORE INTO sweeps VALUES (?, ?, ?, 0)", (key, text, checksum(key, text))
            )

    def all_keys(self) -> list[str]:
        """Those of damaged sweeps too."""
        with self._explained():
            return (
                [str(key) for (key,) in self._execute("SELECT key FROM sweeps ORDER BY rowid")]
                if self._version
                else []
            )

    def settings(self) -> dict[str, dict[str, Any]]:
        """Of the sweeps whose setting is intact."""
        found = {}
        for key in self.all_keys():
            with suppress(DamagedSweepError):
                found[key] = self.setting(key)
        return found

    def setting(self, key: str) -> dict[str, Any]:
        with self._explained(), self._checking(key):
            return checked_setting(key, *self._sweep(key)[:2])

    def save(self, keyed_rows: Iterable[tuple[str, Row]], patience: float = _PATIENCE) -> None:
        """A trial is stored once, whoever computes it. Only a failure gives way to a later result."""
        records = defaultdict(list)
        for key, row in keyed_rows:
            text = json.dumps({name: _plain(value) for name, value in row.items() if name not in _PLACE})
            cells = key, *(row[name] for name in _PLACE), text
            records[key].append((*cells, checksum(*cells)))
        with self._transaction("IMMEDIATE", patience):
            for key, own in records.items():
                replaced = self._connection.executemany(
                    "DELETE FROM trials WHERE (sweep, n_samples, trial) = (?, ?, ?) AND failure != ''",
                    [record[:3] for record in own],
                ).rowcount
                added = self._connection.executemany(
                    "INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?, ?, ?)", own
                )
                self._execute(
                    "UPDATE sweeps SET trials = trials + ? WHERE key = ?", (added.rowcount - replaced, key)
                )

    def load(self, key: str) -> list[Row]:
        """All of a sweep's trials, or else a `DamagedSweepError`."""
        cells = f"n_samples, trial, failure, measurements, {'checksum' if self._version > 1 else 'NULL'}"
        with self._transaction("DEFERRED"), self._checking(key):
            text, stored_sum, count = self._sweep(key)
            checked_setting(key, text, stored_sum)
            # Another sweep's damaged key can mislead the quick search. With the plus, SQLite reads every row.
            for column in ("sweep", "+sweep"):
                found = self._execute(
                    f"SELECT {cells} FROM trials WHERE {column} = ? ORDER BY 1, 2", (key,)
                ).fetchall()
                if count in (None, len(found)):
                    return [checked_trial(key, *row) for row in found]
            raise ValueError(f"{len(found):,} of its {count:,} trials were found")

    def _sweep(self, key: str) -> tuple[str, int | None, int | None]:
        """Its setting, and from version 2 on that setting's checksum and the number of its trials."""
        cells = "setting, checksum, trials" if self._version > 1 else "setting, NULL, NULL"
        found = self._execute(f"SELECT {cells} FROM sweeps NOT INDEXED WHERE key = ?", (key,)).fetchone()
        if found is None:
            raise ValueError("its key is unreadable")
        return found[0], found[1], found[2]

    @contextmanager
    def _checking(self, key: str) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise DamagedSweepError(
                f"store: sweep {key!r} in {self.path} is damaged ({error}). Restore a copy, or run that "
                "sweep into a new store."
            ) from None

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
        if application != APPLICATION_ID:
            raise self._foreign()

    def _stored_version(self) -> int:
        """It is 0 for a file that is still without tables."""
        application, version, tables = (
            self._execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if application == 0 and tables == 0:
            return 0
        if application != APPLICATION_ID:
            raise self._foreign()
        if version < 1:
            raise sqlite3.DatabaseError("it has no format version")
        if version > FORMAT_VERSION:
            raise DataError(
                f"store: {self.path} has format version {version}, and this svmcurves reads up to "
                f"{FORMAT_VERSION}. Upgrade svmcurves."
            )
        return int(version)

    def _migrate(self) -> None:
        for statements in MIGRATIONS[self._version :]:
            self._version += 1
            for statement in (*statements, f"PRAGMA user_version = {self._version}"):
                self._execute(statement)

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
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise DataError(
                f"store: {self.path} is damaged ({error}). Restore a copy, or start a new store."
            ) from None


def _plain(value: float) -> float | str | None:
    """JSON has neither NaN nor infinity."""
    return value if math.isfinite(value) else None if math.isnan(value) else str(value)

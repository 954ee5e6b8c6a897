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

from svmcurves._core import migrations
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath, check_writable
from svmcurves._core.records import checksum
from svmcurves.kernels._stored import KERNELS

_APPLICATION_ID = 0x53564D43  # "SVMC"
_SCHEMA = (
    "CREATE TABLE sweeps (key TEXT PRIMARY KEY, setting TEXT NOT NULL, checksum INTEGER, trials INTEGER)",
    """CREATE TABLE trials (
        sweep TEXT NOT NULL REFERENCES sweeps, n_samples INTEGER NOT NULL, trial INTEGER NOT NULL,
        failure TEXT NOT NULL, measurements TEXT NOT NULL, checksum INTEGER,
        PRIMARY KEY (sweep, n_samples, trial)
    ) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {migrations.STORE_VERSION}",
)
PATIENCE = 120.0  # seconds to wait for another process's transaction
_WAIT_STEP = 0.1  # SQLite's own wait ignores Ctrl-C, so it is kept short and repeated
_NEW_FILES_JOURNAL = re.compile(rb"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7.{8}\0{4}", re.DOTALL)  # of 0 pages
_OWN_COLUMNS = ("n_samples", "trial", "failure")  # a trial's other values share one JSON cell

Trial = dict[str, Any]  # `n_samples`, `trial`, `failure`, and what was measured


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
            self._connection = _connect(self.path)
        try:
            if create:
                self._make_current()
            else:
                self._read_copy_unless_current()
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
        """Return the keys of all sweeps, damaged ones too."""
        with self._explained():
            return [str(key) for (key,) in self._execute("SELECT key FROM sweeps ORDER BY rowid")]

    def settings(self) -> dict[str, dict[str, Any]]:
        """Return each setting that is intact, under its sweep's key."""
        found = {}
        for key in self.all_keys():
            with suppress(DamagedSweepError):
                found[key] = self.setting(key)
        return found

    def setting(self, key: str) -> dict[str, Any]:
        with self._explained(), self._checking(key):
            return self._sweep(key)[0]

    def save(self, keyed_trials: Iterable[tuple[str, Trial]], patience: float = PATIENCE) -> None:
        """A trial is stored once, whoever computes it. Only a failure gives way to a later result."""
        records = defaultdict(list)
        for key, row in keyed_trials:
            measured = {name: _json_number(row[name]) for name in row if name not in _OWN_COLUMNS}
            text = json.dumps(measured)
            cells = key, *(row[name] for name in _OWN_COLUMNS), text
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

    def load(self, key: str) -> list[Trial]:
        """Return all of a sweep's trials, or else raise a `DamagedSweepError`."""
        cells = "n_samples, trial, failure, measurements, checksum"
        with self._transaction("DEFERRED"), self._checking(key):
            count = self._sweep(key)[1]
            # Another sweep's damaged key can mislead the quick search. With the plus, SQLite reads every row.
            for column in ("sweep", "+sweep"):
                query = f"SELECT {cells} FROM trials WHERE {column} = ? ORDER BY 1, 2"
                found = self._execute(query, (key,)).fetchall()
                if len(found) == count:
                    return [_checked_trial(key, *row) for row in found]
            raise ValueError(f"{len(found):,} of its {count:,} trials were found")

    def _sweep(self, key: str) -> tuple[dict[str, Any], int]:
        """Return a sweep's checked setting, and the number of its trials."""
        query = "SELECT setting, checksum, trials FROM sweeps NOT INDEXED WHERE key = ?"
        found = self._execute(query, (key,)).fetchone()
        if found is None:
            raise ValueError("its key is unreadable")
        text, stored_sum, count = found
        if stored_sum != checksum(key, text):
            raise ValueError("its setting fails its checksum")
        return json.loads(text), count

    @contextmanager
    def _checking(self, key: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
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
        if application != _APPLICATION_ID:
            raise self._foreign()

    def _make_current(self) -> None:
        """Create the tables of a new store, or convert those of an old one."""
        with self._transaction("IMMEDIATE"):
            if self._is_empty():
                for statement in _SCHEMA:
                    self._execute(statement)
            elif migrations.is_old_store(self._connection, self.path):
                migrations.upgrade_store(self._connection, KERNELS)

    def _read_copy_unless_current(self) -> None:
        """Reading changes no file and needs no right to write, so only a temporary copy is converted."""
        with self._transaction("DEFERRED"):
            if not self._is_empty() and not migrations.is_old_store(self._connection, self.path):
                return
            copy = _connect("")  # SQLite deletes a database without a name when it is closed
            self._connection.backup(copy)
        self._connection.close()
        self._connection = copy
        self._make_current()

    def _is_empty(self) -> bool:
        application = self._execute("PRAGMA application_id").fetchone()[0]
        tables = self._execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        if application == 0 and tables == 0:
            return True
        if application != _APPLICATION_ID:
            raise self._foreign()
        return False

    def _foreign(self) -> DataError:
        return DataError(
            f"store: {self.path} is not an svmcurves trial store, and was left "
            "untouched. Choose another path."
        )

    @contextmanager
    def _transaction(self, kind: str, patience: float = PATIENCE) -> Iterator[None]:
        with self._explained(), self._connection:  # which rolls back after an error
            self._execute(f"BEGIN {kind}", patience=patience)
            yield
            self._execute("COMMIT", patience=patience)

    def _execute(
        self, statement: str, values: tuple[Any, ...] = (), patience: float = PATIENCE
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


def _connect(path: StrPath) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_WAIT_STEP, isolation_level=None)
    connection.text_factory = lambda cell: cell.decode(errors="replace")  # damage is found row by row
    return connection


def _checked_trial(key: str, n_samples: int, trial: int, failure: str, text: str, stored_sum: int) -> Trial:
    if stored_sum != checksum(key, n_samples, trial, failure, text):
        raise ValueError(f"trial {trial} at size {n_samples} fails its checksum")
    values = {name: math.nan if cell is None else float(cell) for name, cell in json.loads(text).items()}
    return {"n_samples": n_samples, "trial": trial, "failure": failure} | values


def _json_number(value: float) -> float | str | None:
    """JSON has neither NaN nor infinity."""
    if math.isnan(value):
        return None
    return value if math.isfinite(value) else str(value)

"""Tables as CSV and JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from typing import Any

Columns = Mapping[str, Any]  # a DataFrame, or arrays by name
_HARMLESS = re.compile(r"[-+]|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def rows_of(columns: Columns) -> list[tuple[Any, ...]]:
    lists = [
        values.tolist() if hasattr(values, "tolist") else values
        for values in (columns[name] for name in columns)
    ]
    return list(zip(*lists, strict=True))


def to_csv(columns: Columns) -> str:
    """Numbers keep all their digits, and a missing one is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in [tuple(columns), *rows_of(columns)])
    return buffer.getvalue()


def to_records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def to_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def clean(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: clean(entry) for name, entry in item.items()}
        if isinstance(item, list | tuple):
            return [clean(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(clean(value), indent=1) + "\n"


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run text that starts like a formula. A leading apostrophe marks it as text.
    if (
        isinstance(value, str)
        and value.lstrip().startswith(("=", "+", "-", "@"))
        and not _HARMLESS.fullmatch(value)
    ):
        return "'" + value
    return value

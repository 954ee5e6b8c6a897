"""Finding a table's header and width among its first records."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from svmcurves._core.options import option
from svmcurves._tables.cells import MISSING_NUMBERS, is_number, key
from svmcurves._tables.records import Record
from svmcurves._tables.source import fault


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_row: int  # the place of the first data record
    width: int


def find_layout(
    path: Path, sample: list[Record], header: bool | None, known_names: Collection[str]
) -> Layout:
    """`sample` holds no blank records. `known_names` are column names that the caller expects."""
    rows = [cells for _, cells in sample]
    # The later of two equally common widths is the data's; the earlier is a title's.
    width = Counter(len(cells) for cells in reversed(rows)).most_common(1)[0][0]
    body = [cells for cells in rows[len(rows) // 2 :] if len(cells) == width]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(is_number(cells[j]) for cells in body) > sum(not _is_missing(cells[j]) for cells in body)
    ]
    used = sum(any(cells[j] for cells in body) for j in range(width))

    def is_data(cells: list[str]) -> bool:
        present = [cells[j] for j in numeric if j < len(cells) and not _is_missing(cells[j])]
        return 2 * _filled(cells) > used and bool(present) and all(map(is_number, present))

    # Titles and notes come first, and fill fewer cells than the header does.
    lead = next((at for at, cells in enumerate(rows[:30]) if is_data(cells)), min(len(rows), 30))
    fills = [min(_filled(cells), used) if len(cells) >= width - 1 else 0 for cells in rows[:lead]]
    at = lead if lead < len(rows) else 0
    if fills and 2 * max(fills) > used:
        at = fills.index(max(fills))
    elif used == 2 and fills and fills[-1] == 1 and not rows[lead - 1][0]:  # an index column and one name
        at = lead - 1
    first, below = rows[at], [cells for cells in rows[at + 1 :] if len(cells) == width]
    if header is None:
        named = bool(
            {key(cell) for cell in first} & {key(name) for name in known_names if not is_number(name)}
        )
        header = named or _looks_like_header(path, sample[at], below, numeric)
    if not header:
        return Layout(None, at, width)
    names = [first[0].removeprefix("# "), *first[1:]]
    return Layout(names, at + 1, width)


def _looks_like_header(path: Path, record: Record, below: list[list[str]], numeric: list[int]) -> bool:
    line, first = record
    cells = first + [""] * (len(below[0]) - len(first) if below else 0)
    if any(not is_number(cells[j]) and not _is_missing(cells[j]) for j in numeric if j < len(cells)):
        return True
    if not below:
        return not any(map(is_number, cells))
    counting = [cell for cell in cells if is_number(cell)]
    if len(counting) > 2 and counting == [str(j) for j in range(len(counting))]:  # pandas' default names
        return True
    # In a column of few distinct words, a name is the word that never comes again.
    words = {j: Counter(key(row[j]) for row in below) for j in range(len(below[0])) if j not in numeric}
    unique = [
        key(cells[j]) not in seen
        for j, seen in words.items()
        if 3 * len(seen) <= len(below) and set(seen) != {""}
    ]
    if not numeric:
        return all(key(cells[j]) not in seen for j, seen in words.items())
    if unique and all(unique) and len(below) >= 20 and len(set(cells)) == len(cells):
        raise fault(
            path,
            line,
            "this line may be a header with numbers for names, or data. Say which with "
            f"{option('header', True)} or {option('header', False)}.",
        )
    return False


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_missing(cell: str) -> bool:
    return key(cell) in MISSING_NUMBERS

"""Read a table with a header, as spreadsheets and people save it."""

import csv
import re
from collections.abc import Callable, Sized
from pathlib import Path
from typing import NamedTuple

from gpufacade.errors import DatasetError
from gpufacade.io.text import cells, parsing, read_lines


class Table(NamedTuple):
    titles: list[str]
    rows: list[tuple[int, list[str]]]  # a line's number, and a stripped cell for each title
    delimiter: str


def read_table(path: Path, columns_among: Callable[[list[str]], Sized], wanted: str) -> Table:
    """The header is the first line in whose cells that function finds columns. `wanted` describes
    it to a user whose file has none."""
    lines = read_lines(path)
    with parsing(path, "a table"):
        for start, (_, line) in enumerate(lines, 1):  # title rows may come first
            delimiter = max(",;\t|", key=lambda mark: len(columns_among(cells(line, mark))))
            if columns_among(titles := cells(line, delimiter)):
                return Table(titles, _rows(path, lines[start:], titles, delimiter), delimiter)
    raise DatasetError(f"{path} needs a header {wanted}")


def words_of(title: str) -> list[str]:
    """
    >>> words_of("Top-left X1")
    ['top', 'left', 'x', '1']
    """
    return re.findall(r"[a-z]+|\d+", title.lower())


def _rows(
    path: Path, lines: list[tuple[int, str]], titles: list[str], delimiter: str
) -> list[tuple[int, list[str]]]:
    texts = (f"{line}\n" for _, line in lines)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows, width, read = [], len(titles), 0
    for written in reader:  # a cell in quotes may take several lines
        number, read = lines[read][0], reader.line_num
        row = [*map(str.strip, written), *[""] * (width - len(written))]
        if any(row[width:]):
            raise DatasetError(
                f"{path}, line {number} has more cells than the header: put quotes around a name "
                f"or a number that holds {delimiter!r}"
            )
        if row[:width] != titles:  # as where two files were joined
            rows.append((number, row[:width]))
    return rows

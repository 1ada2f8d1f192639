"""Read the text files of a data set, with errors that name the file."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpufacade.errors import DatasetError

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, SyntaxError, OverflowError)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a malformed file makes its parser raise into a DatasetError."""
    try:
        yield
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise DatasetError(
            f"{path} is not UTF-8 text: save it as UTF-8 (in Excel, as CSV UTF-8)"
        ) from error
    except (*_MALFORMED, csv.Error, RecursionError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise DatasetError(f"{path} is not {kind}: {cause}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    with parsing(path, "text"):
        lines = path.read_text("utf-8-sig").split("\n")
    return [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip())]


def cells(line: str, delimiter: str) -> list[str]:
    """A line of a spreadsheet's export, as stripped cells."""
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]

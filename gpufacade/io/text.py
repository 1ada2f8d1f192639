"""Read the text files of a data set, with errors that name the file."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from gpufacade.errors import DatasetError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_ROW = re.compile(r'"?sep=|#\s|[,;"\s]*$')
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, SyntaxError, OverflowError)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a malformed file makes its parser raise into a DatasetError."""
    try:
        yield
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror or error}") from error
    except UnicodeError as error:
        raise DatasetError(
            f"{path} is not UTF-8 text: save it as UTF-8 (in Excel, as CSV UTF-8)"
        ) from error
    except (*_MALFORMED, csv.Error, RecursionError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise DatasetError(f"{path} is not {kind}: {cause}") from error


def read_text(path: Path) -> str:
    with parsing(path, "text"):
        # With no sample to judge by its looks, the first encoding that is valid wins. Looks
        # mislead in a file of a few words. UTF-16 counts only with its byte-order mark.
        decoded = from_bytes(
            path.read_bytes(),
            steps=1,
            chunk_size=0,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        ).best()
        if decoded is None:
            raise UnicodeError
    return str(decoded)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    lines = re.split("\r\n?|\n", read_text(path))
    return [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]


def cells(line: str, delimiter: str) -> list[str]:
    """A line of a spreadsheet's export, as stripped cells."""
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def table_of(lines: list[tuple[int, str]]) -> list[tuple[int, list[str]]]:
    """A spreadsheet's rows that are not blank or comments, each with its line's number."""
    lines = [(number, line) for number, line in lines if not _NO_ROW.match(line)]
    # Commas come last, since they also occur inside colours and numbers.
    delimiter = max("\t;|,", key=lambda d: sum(len(cells(line, d)) > 1 for _, line in lines))
    return [(number, cells(line, delimiter)) for number, line in lines]


def read_yaml(path: Path) -> Any:
    """Every value is text, so that a class may be called `no` or `1.10`."""
    import yaml

    with parsing(path, "YAML"):
        try:
            return yaml.load(read_text(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(error) from error

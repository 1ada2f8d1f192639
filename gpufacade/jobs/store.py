"""The feature store: a folder of Parquet files, each of which describes itself.

Polars reads every file below a folder that is not empty, hidden or not. So the store keeps no
index beside its parts, and a part has no name until it is whole.
"""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from gpufacade.errors import OutputError
from gpufacade.io.files import write_atomically
from gpufacade.jobs.outputs import STORE_PHOTOS_KEY

FORMAT_VERSION = 1  # rises when the same photo and settings would give other columns or values

_HEADER, _PHOTOS = b"gpufacade", STORE_PHOTOS_KEY
_PART = re.compile(r"part-(\d{6,})\.parquet")
_STAGED = ".staged.parquet"


class Part(NamedTuple):
    number: int
    settings: dict[str, Any]
    photos: list[str]  # a JSON record for each photo, also for one that has no region


def part_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:06}.parquet"


def part_numbers(folder: Path) -> list[int]:
    return sorted(
        int(match[1]) for path in folder.iterdir() if (match := _PART.fullmatch(path.name))
    )


def read_part(folder: Path, number: int) -> Part:
    """A part's description, from its footer."""
    path = part_path(folder, number)
    try:
        notes = pq.read_metadata(path).metadata
        header = json.loads(notes[_HEADER])
        if header["format_version"] > FORMAT_VERSION:
            raise OutputError(
                f"{path} has format version {header['format_version']}, and this gpufacade writes "
                f"version {FORMAT_VERSION}: upgrade gpufacade, or choose another folder"
            )
        return Part(number, header["settings"], json.loads(notes[_PHOTOS]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OutputError(
            f"{path} is damaged or was not written by gpufacade: move it away and run again"
        ) from error


def read_rows(folder: Path, number: int) -> pa.Table:
    with pq.ParquetFile(part_path(folder, number)) as file:
        return file.read()


def write_part(folder: Path, part: Part, rows: pa.Table) -> None:
    """Add or replace a part, whole or not at all."""
    header = {"format_version": FORMAT_VERSION, "settings": part.settings}
    rows = rows.replace_schema_metadata({_HEADER: json.dumps(header)})
    texts = [field.name for field in rows.schema if field.type == pa.string()]
    content = pa.BufferOutputStream()
    with pq.ParquetWriter(content, rows.schema, use_dictionary=texts, compression="zstd") as file:
        file.write_table(rows)
        file.add_key_value_metadata({_PHOTOS: json.dumps(part.photos)})
    _publish(part_path(folder, part.number), content.getvalue())


def remove_staged(folder: Path) -> None:
    (folder / _STAGED).unlink(missing_ok=True)


def _publish(path: Path, content: pa.Buffer) -> None:
    try:
        nameless = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except (AttributeError, OSError):  # only Linux's local file systems have nameless files
        with write_atomically(path) as named:
            named.write(content)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with os.fdopen(nameless, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(nameless)
            name = _STAGED if path.exists() else path.name  # a link cannot replace a file
            os.link(f"/proc/self/fd/{nameless}", name, dst_dir_fd=folder)
        (path.parent / name).replace(path)
    finally:
        os.close(folder)

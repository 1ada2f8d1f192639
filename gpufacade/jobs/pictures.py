"""Tell whether a picture that `predict` wrote is still whole, reading as little as that takes."""

import os
from pathlib import Path

from gpufacade.errors import PhotoError
from gpufacade.io.decoding import decode, open_picture
from gpufacade.jobs.resume import stamp_of

_END_BYTES = 4


def stamp_if_whole(path: Path, last_whole: str | None) -> str | None:
    """The file's stamp, or None if it is missing or damaged. One that the user edited is whole.

    `last_whole` is the stamp that it had when it was written, or last found whole.
    """
    stamp = stamp_of([path])
    try:
        if stamp == last_whole and _has_both_ends(path):
            return stamp
        with open_picture(path) as picture:
            if picture.format == "PNG":
                picture.verify()  # its checksums, which decoding would pass over
            else:
                decode(picture)
    except (OSError, PhotoError):
        return None
    return stamp


def _has_both_ends(path: Path) -> bool:
    """A power cut leaves zeros where the data had not reached the disk, under the same stamp."""
    with path.open("rb", buffering=0) as file:
        start = file.read(_END_BYTES)
        file.seek(-_END_BYTES, os.SEEK_END)
        return any(start) and any(file.read(_END_BYTES))

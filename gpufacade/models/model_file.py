"""A model's file: an uncompressed ZIP of `model.json` and NumPy arrays."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade.errors import ModelError, UnmetNeedError

FORMAT = "gpufacade model"
VERSION = 3
MAX_BYTES = 1 << 28

Arrays: TypeAlias = dict[str, NDArray[Any]]

_HEADER = "model.json"


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    """The file's bytes, which depend on nothing else: no date, platform or compressor."""
    version = VERSION if header["preset"] == "dino" else 2  # the oldest that can hold the model
    header = {"format": FORMAT, "version": version, **header}
    members = {_HEADER: json.dumps(header, indent=1).encode()}
    for name, array in sorted(arrays.items()):
        buffer = io.BytesIO()
        np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            member.external_attr = 0o644 << 16
            archive.writestr(member, content)
    return buffer.getvalue()


def unpack(content: bytes, source: str) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays, each checked against its CRC. Call it within `reading`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require(sum(member.file_size for member in archive.infolist()) <= MAX_BYTES, "size")
        header = json.loads(archive.read(_HEADER))
        require(header["format"] == FORMAT and header["version"] >= 1, "format")
        if header["version"] > VERSION:
            raise UnmetNeedError(
                f"{source} has format version {header['version']}, and this gpufacade reads up "
                f"to version {VERSION}: upgrade gpufacade"
            )
        return header, {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name != _HEADER
        }


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Report whatever goes wrong in making sense of a file as that file's damage."""
    try:
        yield
    except UnmetNeedError:
        raise
    except ImportError as error:
        raise UnmetNeedError(f"{source} needs a library that fails to import: {error}") from error
    except Exception as error:  # ZIP, JSON and NumPy raise a dozen kinds on damaged input
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"{source} is damaged or is not a gpufacade model ({cause})") from error


def require(condition: object, what: str) -> None:
    """Refuse a value that training never writes: the compiled loops trust what they are given."""
    if not condition:
        raise ValueError(f"invalid {what}")


def is_whole(value: object, lowest: int, highest: int) -> bool:
    return type(value) is int and lowest <= value <= highest


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}

"""Run `predict`, and read what it wrote."""

import csv
import shutil
import zipfile
import zlib
from pathlib import Path

from gpufacade.jobs.predict import predict_to_folder
from tests import small


def predict(*paths, out="out", model=None, **options):
    return predict_to_folder(paths, out, model or small.model(), **options)


def table(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def summary(out="out"):
    return {row["photo"]: row for row in table(Path(out, "summary.csv"))}


def set_aside(out="out"):
    found = {}
    for path in Path(out, ".gpufacade").glob("old-*.zip"):
        with zipfile.ZipFile(path) as archive:
            found |= {name: archive.read(name) for name in archive.namelist()}
    return found


def assert_as_fresh(*paths, **options):
    shutil.rmtree("fresh", ignore_errors=True)
    predict(*paths, out="fresh", **options)
    assert small.files("out") == small.files("fresh")


def edit_keeping_its_size(path):
    """Give a label's first class another red. Returns the new content."""
    content = bytearray(Path(path).read_bytes())
    start = content.index(b"PLTE")
    content[start + 4] ^= 1
    end = start + 4 + int.from_bytes(content[start - 4 : start])
    content[end : end + 4] = zlib.crc32(content[start:end]).to_bytes(4)
    Path(path).write_bytes(content)
    return content

"""Run `predict`, and read what it wrote."""

import csv
import shutil
import zipfile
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
    fresh = small.files("fresh")
    fresh["objects.json"] = fresh["objects.json"].replace(b'"fresh/rectified/', b'"out/rectified/')
    assert small.files("out") == fresh

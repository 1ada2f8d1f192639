"""Run the examples in the docstrings and in the manual."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade, write_dataset

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DEFAULT_MODEL = re.compile(r"street-dino|\.load\(\)|gpufacade predict (?!.*--model)|predict_to_")
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "gpufacade").rglob("*.py"))
    if " >>> " in path.read_text(encoding="utf-8")
]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(scope="module")
def sample_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_dataset(folder / "facades", 5, 2, shape=(120, 160))
    Image.fromarray(draw_facade(99, shape=(240, 320))[0]).save(folder / "house.jpg")
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(module))
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("name", [name for name in gf._HOMES if not name.isupper()])
def test_every_public_name_has_an_example(name):
    assert ">>>" in getattr(gf, name).__doc__


def pages_with_examples():
    for page in PAGES:
        if code := "".join(code for _, code in BLOCK.findall(page.read_text("utf-8"))):
            marks = [pytest.mark.backbone] if DEFAULT_MODEL.search(code) else []
            yield pytest.param(page, marks=marks, id=name_of(page))


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_manual_examples(page, sample_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample_files, tmp_path / "work"))
    namespace = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("gpufacade "):
                command = [sys.executable, "-m", *shlex.split(line, comments=True)]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, f"{line}\n{done.stderr}"


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each relative link."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{name_of(file)}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links_of(page) if file != page}
    assert [name_of(page) for page in PAGES[1:] if page not in linked] == []

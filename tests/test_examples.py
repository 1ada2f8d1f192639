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

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "gpufacade").rglob("*.py"))
    if " >>> " in path.read_text(encoding="utf-8")
]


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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

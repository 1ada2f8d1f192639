from pathlib import Path

import pytest

from tests.backbones import VARIABLE, tiny_backbone


@pytest.fixture
def version_2_model(tmp_path, monkeypatch):
    """The path of a `dino` model that release 0.2.0 trained on `tiny_backbone`."""
    monkeypatch.setenv(VARIABLE, str(tiny_backbone(tmp_path / "its backbone")))
    return Path(__file__).parent / "version2" / "dino.model"

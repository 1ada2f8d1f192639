import errno
import io
import os
from pathlib import Path

import pytest

import gpufacade as gf
from gpufacade.jobs.outputs import check_folder


def test_checking_a_folder_leaves_nothing_in_it():
    check_folder(Path("not/yet"))
    assert not any(Path().iterdir())


def test_a_denied_folder_is_tried_once(monkeypatch):
    def deny(path, *_, **__):
        tried.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    tried = []
    with monkeypatch.context() as patch, pytest.raises(gf.OutputError, match="Access is denied"):
        patch.setattr(io, "open", deny)
        patch.setattr(os, "open", deny)
        check_folder(Path("out"))
    assert len(tried) == 1

import csv
import errno

import pytest

from gpufacade.errors import OutputError
from gpufacade.io.files import remove_unfinished, write_atomically, write_csv


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / "file"
    with write_atomically(path) as file:
        file.write(b"whole")
        assert not path.exists()
    assert path.read_bytes() == b"whole"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), OutputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_keeps_the_old_file(tmp_path, fault, raised):
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(raised), write_atomically(path) as file:
        file.write(b"half")
        raise fault
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_what_a_killed_run_left_is_removed(tmp_path):
    (kept := tmp_path / "mine.part").touch()
    abandoned = write_atomically(tmp_path / "deep" / "file")
    abandoned.__enter__().close()
    remove_unfinished(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [kept]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = [
        "=1+1",
        "+x",
        "-x",
        "@x",
        " =x",
        "\tx",
        "007",
        "1e5",
        "2024-01-02",
        "MAR1",
        "true",
        "'x",
    ]
    plain = ["house", "img_1", "a;=1", "façade, 東", "2 rue"]
    write_csv(tmp_path / "t.csv", ["name", "=n"], [(text, -1.5) for text in risky + plain])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert rows[0] == ["name", "'=n"]
    assert rows[1:] == [[text, -1.5] for text in [f"'{text}" for text in risky] + plain]

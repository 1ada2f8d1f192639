import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpufacade import DatasetError
from gpufacade.io.text import read_lines


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(tmp_path, mark, encoding):
    (tmp_path / "classes.txt").write_bytes(f"{mark}Tür\r\n\r\n窓".encode(encoding))
    assert read_lines(tmp_path / "classes.txt") == [(1, "Tür"), (3, "窓")]


@pytest.mark.parametrize("text", ["Tür", "Tür;ñandú;Tür;1,5", "€;½", "Ü"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_few_words_are_enough(tmp_path, text, encoding):
    (tmp_path / "classes.txt").write_bytes(text.encode(encoding))
    assert read_lines(tmp_path / "classes.txt") == [(1, text)]


def test_another_encoding_names_the_cure(tmp_path):
    (tmp_path / "classes.txt").write_bytes("窓、壁".encode("shift_jis"))
    with pytest.raises(DatasetError, match="save it as UTF-8"):
        read_lines(tmp_path / "classes.txt")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff"), min_size=1))
def test_any_utf_8_reads_as_it_was_written(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(f"{text}.".encode())
    assert read_lines(path) == [(1, f"{text}.".strip(" "))]

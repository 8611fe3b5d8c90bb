"""Bytes become the text that was saved, or the reader says that they may not have."""

import gzip
import tracemalloc

import pytest

import wayforward as wf
from wayforward.files.source import lines_of
from wayforward.tables import encodings

WESTERN = ["town\nSão Paulo\n", "a;b\n€5;£3\n", "é\n", "m²,°C\n1,2\n", "# Crème brûlée – l’été\n", "€\n1\n"]
OTHER = ["≥50K,n\n→,1\n", "東京,Łódź\n😊,Москва\n", "$,=\n1,2\n", "note\ncharset=windows-1252 é\n"]


@pytest.fixture
def read(tmp_path):
    def read(contents):
        (path := tmp_path / "rows.csv").write_bytes(contents)
        return "".join(lines_of(path, path, None)())

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_anything_else(read, encoding):
    assert [read(text.encode(encoding)) for text in WESTERN + OTHER] == WESTERN + OTHER


@pytest.mark.parametrize("text", WESTERN)
def test_a_short_western_file_is_read_with_a_warning(read, text):
    with pytest.warns(wf.WayforwardWarning, match="read as cp1252.*--encoding"):
        assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("contents", "word"), [("town\nPłock\n".encode("cp1250"), "P³ock"), (b"n\nZo\xc3\xab\nZo\xeb\n", "ZoÃ«")]
)
def test_the_warning_shows_a_wrong_guess(read, contents, word):
    with pytest.warns(wf.WayforwardWarning, match=f"gives '{word}'"):
        read(contents)


@pytest.mark.parametrize("contents", ["a,b\n1,2\n".encode("utf-16-le"), gzip.compress(b"a,b\n", mtime=0)])
@pytest.mark.filterwarnings("ignore::wayforward.WayforwardWarning")
def test_what_is_no_usual_text_is_refused(read, contents):
    with pytest.raises(wf.DataError, match=r"not a text file.*--encoding"):
        read(contents)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_no_character_is_cut_wherever_the_blocks_fall(read, monkeypatch, encoding):
    monkeypatch.setattr(encodings, "_BLOCK_BYTES", 32)
    for start in range(70):
        text = "a" * start + "😊東é,1234567\n" * 20
        assert read(text.encode(encoding)) == text


def test_a_late_byte_in_another_encoding_is_an_error(read, monkeypatch):
    monkeypatch.setattr(encodings, "_BLOCK_BYTES", 32)
    with pytest.raises(wf.DataError, match="not text in utf-8"):
        read("Zoë\n".encode() + b"Ann\n" * 50 + b"Zo\xeb\n")


def test_a_long_file_is_settled_by_its_last_line_in_little_memory(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(b"Ann,1\n" * 5_000_000 + b"Zo\xeb,2\n")
    tracemalloc.start()
    try:
        with pytest.warns(wf.WayforwardWarning, match="Zoë"):
            assert encodings.find_encoding(path, shown=path, advice="") == "cp1252"
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()

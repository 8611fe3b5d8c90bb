import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from wayforward.datasets import files
from wayforward.datasets.sources import Source
from wayforward.errors import DataError

CONTENT = b"a,b\n1,2\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("WAYFORWARD_DATA", raising=False)
    monkeypatch.setattr(files, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def server(cache, monkeypatch):
    """A publisher on the loopback address, in place of all the real ones."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.status, server.body = 0, 200, CONTENT
        url = f"http://127.0.0.1:{server.server_port}/data.csv"
        sources = {"table.csv": Source(SHA256, url), "unpublished.csv": Source(SHA256, None)}
        monkeypatch.setattr(files, "SOURCES", sources)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("WAYFORWARD_DATA", str(tmp_path))
    return tmp_path


def test_a_file_is_downloaded_once(server, cache):
    assert files.fetch("table.csv") == files.fetch("table.csv") == cache / "table.csv"
    assert (cache / "table.csv").read_bytes() == CONTENT
    assert server.requests == 1


def test_a_damaged_copy_in_the_cache_is_replaced():
    files.fetch("table.csv").write_bytes(b"a,")
    assert files.fetch("table.csv").read_bytes() == CONTENT


def test_an_empty_variable_counts_as_unset(cache, monkeypatch):
    monkeypatch.setenv("WAYFORWARD_DATA", "")
    assert files.fetch("table.csv").parent == cache


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (404, CONTENT, "Could not download table.csv"),
        (200, CONTENT[:3], "Could not download table.csv"),
        (200, CONTENT.upper(), "table.csv from .* does not have the SHA-256 checksum"),
    ],
    ids=["gone", "cut short", "changed"],
)
def test_a_bad_download_names_the_file_and_the_fix_and_leaves_nothing(server, cache, status, body, message):
    server.status, server.body = status, body
    with pytest.raises(DataError, match=f"{message}.*set WAYFORWARD_DATA"):
        files.fetch("table.csv")
    assert list(cache.iterdir()) == []


def test_a_cache_that_cannot_be_made_is_a_data_error(cache):
    cache.write_text("A file is in the way.")
    with pytest.raises(DataError, match=r"table\.csv.*set WAYFORWARD_DATA"):
        files.fetch("table.csv")


def test_a_file_with_no_address_is_read_from_the_cache_or_explained(cache):
    with pytest.raises(DataError, match=r"unpublished\.csv is not in .* no download address"):
        files.fetch("unpublished.csv")
    cache.mkdir()
    (cache / "unpublished.csv").write_bytes(CONTENT)
    assert files.fetch("unpublished.csv") == cache / "unpublished.csv"


def test_the_users_folder_is_read_in_place(server, folder):
    (folder / "table.csv").write_bytes(CONTENT)
    assert files.fetch("table.csv") == folder / "table.csv"
    assert server.requests == 0


def test_a_file_missing_from_the_users_folder_is_not_downloaded(server, folder):
    with pytest.raises(DataError, match=r"table\.csv is not in .* Save http.* unset WAYFORWARD_DATA"):
        files.fetch("table.csv")
    assert server.requests == 0


def test_a_changed_file_in_the_users_folder_is_refused_and_left_alone(folder):
    converted = CONTENT.replace(b"\n", b"\r\n")
    (folder / "table.csv").write_bytes(converted)
    with pytest.raises(DataError, match=rf"table\.csv has the SHA-256 checksum \w+, not {SHA256}"):
        files.fetch("table.csv")
    assert (folder / "table.csv").read_bytes() == converted


def test_an_unreadable_file_is_a_data_error(folder):
    (folder / "table.csv").mkdir()
    with pytest.raises(DataError, match=r"table\.csv cannot be read"):
        files.fetch("table.csv")

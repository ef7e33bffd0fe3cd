import errno
import hashlib
import http.server
import io
import threading

import pytest

from fedtab.errors import FedtabError
from fedtab.ingest.download import PAUSES, download

CONTENT = b"a,b\n1,2\n" * 1000
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/gone":
            return self.send_error(404)
        path = self.path
        if path == "/flaky":
            path = ["/busy", "/cut", "/whole"][self.server.requests.count(path) - 1]
        if path == "/busy":
            return self.send_error(503)
        body = {"/whole": CONTENT, "/cut": CONTENT[:100], "/other": CONTENT[::-1]}[path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("time.sleep", taken.append)
    return taken


@pytest.fixture
def target(tmp_path):
    return tmp_path / "downloads" / "set" / "rows.csv"


@pytest.fixture
def mirrored(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDTAB_MIRROR", str(tmp_path / "mirror"))
    (tmp_path / "mirror" / "set").mkdir(parents=True)
    return tmp_path / "mirror" / "set" / "rows.csv"


def test_urls_are_tried_until_one_gives_the_right_file(server, target):
    paths = ["/gone", "/cut", "/other", "/whole", "/gone"]
    download([server.url + path for path in paths], CHECKSUM, target)
    assert target.read_bytes() == CONTENT
    assert server.requests == paths[:4]
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("path", "cause"), [("/gone", "404"), ("/cut", "Incomplete"), ("/other", "hash")]
)
def test_a_failed_download_names_its_cause_and_leaves_nothing(server, target, path, cause):
    with pytest.raises(FedtabError, match=f"FEDTAB_MIRROR.*{server.url}{path}.*{cause}"):
        download([server.url + path], CHECKSUM, target)
    assert list(target.parent.iterdir()) == []


def test_a_download_that_fails_at_first_is_tried_again_and_shows_progress(server, target, pauses):
    terminal = io.StringIO()
    download([server.url + "/gone", server.url + "/flaky"], CHECKSUM, target, terminal)
    assert target.read_bytes() == CONTENT
    assert server.requests == ["/gone", "/flaky", "/flaky", "/flaky"]
    assert pauses == list(PAUSES[:2])
    assert terminal.getvalue().count("Downloading set/rows.csv failed. Trying again") == 2
    assert "set/rows.csv: 100%" in terminal.getvalue()


@pytest.mark.parametrize(("path", "retries"), [("/busy", len(PAUSES)), ("/gone", 0)])
def test_retries_end_and_a_clear_refusal_gets_none(server, target, pauses, path, retries):
    with pytest.raises(FedtabError, match="Could not download"):
        download([server.url + path], CHECKSUM, target)
    assert (len(server.requests), len(pauses)) == (1 + retries, retries)


def test_a_full_disk_is_not_blamed_on_the_network(server, target, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pooch.retrieve", fail)
    with pytest.raises(OSError, match="No space"):
        download([server.url + "/whole"], CHECKSUM, target)


def test_the_mirror_alone_is_used(server, target, mirrored):
    with pytest.raises(FedtabError, match=f"rows.csv is missing.*{server.url}/whole"):
        download([server.url + "/whole"], CHECKSUM, target)
    mirrored.write_bytes(CONTENT)
    download([server.url + "/whole"], CHECKSUM, target)
    assert target.read_bytes() == CONTENT
    assert server.requests == []


def test_the_mirror_is_checked_like_a_download(server, target, mirrored):
    mirrored.write_bytes(CONTENT[:-1])
    with pytest.raises(FedtabError, match=f"not {CHECKSUM}"):
        download([server.url + "/whole"], CHECKSUM, target)
    assert list(target.parent.iterdir()) == []

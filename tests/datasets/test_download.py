"""Downloads, from a server that these tests start on loopback."""

import hashlib
import http.server
import io
import json
import threading
import types
import warnings
import zipfile
from pathlib import Path

import gramfield as gf
import pytest
from gramfield.datasets import _download, _http, load_dataset

TS = b"@classLabel true a b\n@data\n1,2,3:a\n4,5,6:b\n"
HTML = b"<html><body>Service unavailable</body></html>"


class Site(dict):
    """The pages that are served, the requests that came, and the seconds that the client slept.

    A page is bytes, "cut", "silent", a status with its Retry-After, or a list of those in turn.
    """

    def __init__(self):
        self.requests = []
        self.waits = []


@pytest.fixture
def site(monkeypatch):
    pages = Site()
    release = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            pages.requests.append((self.path, self.headers["User-Agent"]))
            page = pages.get(self.path) or (404, None)
            if isinstance(page, list):
                page = page.pop(0)
            if page == "silent":
                release.wait()
            elif page == "cut":
                self.answer(200, TS[:-8], length=999)
            elif isinstance(page, tuple):
                self.answer(page[0], HTML, retry_after=page[1])
            else:
                self.answer(200, page)

        def answer(self, status, body, length=None, retry_after=None):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            if retry_after is not None:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_download, "ZENODO_RECORD", address + "/record")
    monkeypatch.setattr(_download, "ARCHIVE_ZIP", address + "/{name}.zip")
    monkeypatch.setattr(_http, "TIMEOUT", 1)
    clock = types.SimpleNamespace(sleep=pages.waits.append, time=lambda: 0)
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    keys = [f"FiftyWords_{split}.ts" for split in ("eq_TRAIN", "TRAIN", "TEST")]
    files = [
        {
            "key": key,
            "checksum": f"md5:{hashlib.md5(TS).hexdigest()}",
            "links": {"self": f"{address}/{key}"},
        }
        for key in keys
    ]
    pages.update(
        {"/record": json.dumps({"files": files}).encode(), f"/{keys[1]}": TS, f"/{keys[2]}": TS}
    )
    yield pages
    release.set()
    server.shutdown()
    server.server_close()


def zipped(*names, content=TS):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def files_on_disk():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


CACHED = ["cache/FiftyWords/FiftyWords_TEST.ts", "cache/FiftyWords/FiftyWords_TRAIN.ts"]


def test_a_set_is_fetched_once_under_any_of_its_names(site):
    Path("cache/FiftyWords").mkdir(parents=True)
    assert load_dataset("50words").X_train.tolist() == [[1, 2, 3], [4, 5, 6]]
    site.clear()
    assert load_dataset("FIFTYWORDS").y_test.tolist() == ["a", "b"]
    assert files_on_disk() == CACHED


@pytest.mark.parametrize("path", ["/record", "/FiftyWords_TEST.ts"])
@pytest.mark.parametrize(
    "page", [None, HTML, "cut", "silent", TS[:-8]], ids=["absent", "html", "cut", "silent", "short"]
)
def test_the_second_source_takes_over(site, path, page):
    site[path] = page
    site["/FiftyWords.zip"] = zipped(
        "inner/FiftyWords_TRAIN.ts", "../../FiftyWords_TEST.ts", "../../../evil.txt"
    )
    with pytest.warns(UserWarning, match="timeseriesclassification.com.*no checksum") as caught:
        assert len(load_dataset("FiftyWords").X_test) == 2
    assert caught[0].filename == __file__
    assert "Zenodo: " in str(caught[0].message)
    assert files_on_disk() == CACHED


def test_a_verified_download_names_its_client_and_gives_no_warning(site):
    with warnings.catch_warnings(action="error", category=UserWarning):
        load_dataset("FiftyWords")
    assert [agent for _, agent in site.requests] == [f"gramfield/{gf.__version__}"] * 3


def test_a_record_without_checksums_is_said_to_be_unverified(site):
    site["/record"] = site["/record"].replace(b'"checksum"', b'"other"')
    with pytest.warns(UserWarning, match="Zenodo, which gave no checksum"):
        load_dataset("FiftyWords")


@pytest.mark.parametrize("path", ["/record", "/FiftyWords_TEST.ts"])
@pytest.mark.parametrize(
    ("refusals", "waits"),
    [
        ([(429, "60")], [60]),
        ([(503, "7"), (500, "3")], [7, 3]),
        ([(429, "Thu, 01 Jan 1970 00:00:45 GMT")], [45]),
        ([(502, None), (504, None), (522, "soon")], [2, 4]),
    ],
)
def test_a_busy_host_is_asked_again_when_it_says(site, path, refusals, waits):
    site[path] = [*refusals, site[path]]
    assert len(load_dataset("FiftyWords").X_test) == 2
    assert site.waits == waits
    assert len(site.requests) == 3 + len(refusals)


@pytest.mark.parametrize(
    ("refusal", "requests", "cause"),
    [((429, "1"), 5, "429"), ((503, "86400"), 1, "wait of over 120 s"), ((403, "1"), 1, "403")],
)
def test_asking_again_has_an_end(site, refusal, requests, cause):
    site["/record"] = refusal
    with pytest.raises(OSError, match=f"Zenodo: [^;]*{cause}"):
        load_dataset("FiftyWords")
    assert [path for path, _ in site.requests] == ["/record"] * requests + ["/FiftyWords.zip"]
    assert site.waits == [1] * (requests - 1)


def test_an_endless_file_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(_http, "MAX_FILE_BYTES", 100)
    with pytest.raises(OSError, match=r"record\.json is over 100 bytes"):
        load_dataset("FiftyWords")


def test_a_users_file_in_the_cache_stays_and_an_empty_one_is_replaced(site):
    Path("cache/FiftyWords").mkdir(parents=True)
    Path(CACHED[0]).write_bytes(TS.replace(b"4,5,6", b"7,8,9"))
    Path(CACHED[1]).touch()
    dataset = load_dataset("FiftyWords")
    assert dataset.X_test[1].tolist() == [7, 8, 9]
    assert dataset.X_train[1].tolist() == [4, 5, 6]
    assert files_on_disk() == CACHED


def test_the_list_has_the_128_ucr_and_30_uea_sets():
    assert len(_download.records()) == 158
    assert all(number.isdigit() for number in _download.records().values())


@pytest.mark.parametrize(
    "page",
    [
        None,
        HTML,
        zipped("FiftyWords_TRAIN.ts"),
        zipped("FiftyWords_TRAIN.ts", "FiftyWords_TEST.ts", content=HTML),
    ],
    ids=["absent", "html", "half", "junk"],
)
def test_a_failure_leaves_nothing_and_says_where_to_put_the_files(site, page):
    site.update({"/record": None, "/FiftyWords.zip": page})
    with pytest.raises(OSError, match=r"put FiftyWords_TRAIN.ts and .* in .*cache.FiftyWords"):
        load_dataset("FiftyWords")
    assert list(Path("cache").iterdir()) == []


def test_a_wrong_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="did you mean ECG200"):
        load_dataset("ECG20")
    with pytest.raises(FileNotFoundError, match="no folder"):
        load_dataset("data/ECG200")

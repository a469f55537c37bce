"""Downloads, from a server that these tests start on loopback."""

import hashlib
import http.server
import io
import json
import threading
import zipfile
from pathlib import Path

import pytest
from gramfield.datasets import _download, load_dataset

TS = b"@classLabel true a b\n@data\n1,2,3:a\n4,5,6:b\n"
HTML = b"<html><body>Service unavailable</body></html>"


@pytest.fixture
def site(monkeypatch):
    """The pages that are served. A page is bytes, or "cut" or "silent"."""
    pages, release = {}, threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path)
            if page == "silent":
                release.wait()
                return
            self.send_response(404 if page is None else 200)
            self.send_header("Content-Length", str(999 if page == "cut" else len(page or b"")))
            self.end_headers()
            self.wfile.write(TS[:-8] if page == "cut" else page or b"")

        def log_message(self, *arguments):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_download, "ZENODO_RECORD", address + "/record")
    monkeypatch.setattr(_download, "ARCHIVE_ZIP", address + "/{name}.zip")
    monkeypatch.setattr(_download, "TIMEOUT", 1)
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
    assert len(load_dataset("FiftyWords").X_test) == 2
    assert files_on_disk() == CACHED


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

"""Outputs take their names whole, and at nobody's expense."""

import errno
import os
import signal
import stat
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gramfield as gf
import numpy as np
import pytest
from gramfield._io import flushing
from gramfield._io.atomic import FileOutput, TargetTaken
from gramfield._io.pictures import picture_folder

X, Y = gf.datasets.make_cbf(6, 0)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes or signals")


def files(folder="."):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def export(path, count=6, **options):
    labels = None if str(path).endswith(".npy") else Y[:count]
    return gf.export(X[:count], path, labels, image_size=4, **options)


def count_pictures(folder):
    return len(list(Path(folder).rglob("*.png")))


def write_meanwhile(output, interference):
    """Write a draft while something else happens, and return the error that must follow."""
    with pytest.raises(TargetTaken) as caught, output.draft() as draft:  # noqa: PT012
        if isinstance(output, FileOutput):
            draft.write_bytes(b"new")
        else:
            draft.mkdir()
            (draft / "0.png").write_bytes(b"new")
        interference()
    assert str(caught.value.kept_at) in str(caught.value)
    return caught.value


@pytest.fixture(params=["links", "no links"])
def _any_file_system(request, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "this file system has no links")

    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)


@pytest.mark.usefixtures("_any_file_system")
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(overwrite):
    Path("a-2.npy").write_bytes(b"older")
    write_meanwhile(FileOutput("a.npy", overwrite), lambda: Path("a.npy").write_bytes(b"mine"))
    assert files() == {"a.npy": b"mine", "a-2.npy": b"older", "a-3.npy": b"new"}


def test_a_file_that_changes_meanwhile_is_kept():
    Path("a.npy").write_bytes(b"old")
    write_meanwhile(FileOutput("a.npy", True), lambda: Path("a.npy").write_bytes(b"edited"))
    assert files() == {"a.npy": b"edited", "a-2.npy": b"new"}


@pytest.mark.parametrize("before", ["nothing", "empty", "export"])
def test_files_that_appear_in_a_folder_meanwhile_are_kept(before):
    def add_notes():
        Path("out").mkdir(exist_ok=True)
        Path("out/notes.txt").write_bytes(b"mine")

    if before == "empty":
        Path("out").mkdir()
    elif before == "export":
        export("out")
    old = files()
    write_meanwhile(picture_folder("out", overwrite=True), add_notes)
    assert files() == old | {"out/notes.txt": b"mine", "out-2/0.png": b"new"}


def test_a_file_that_arrives_at_the_last_moment_is_kept(monkeypatch):
    export("out")
    rename = Path.rename

    def add_notes_and_rename(source, destination):
        if Path(destination).name == "old":
            Path("out/notes.txt").write_bytes(b"mine")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", add_notes_and_rename)
    with pytest.raises(TargetTaken):
        export("out", 2, overwrite=True)
    assert Path("out/notes.txt").exists()
    assert (count_pictures("out"), count_pictures("out-2")) == (6, 2)


@pytest.mark.parametrize("name", ["out", "out.npy"])
def test_two_writers_to_one_path_lose_nothing(name):
    output = FileOutput(name, False) if name.endswith(".npy") else picture_folder(name, False)
    error = write_meanwhile(output, lambda: export(name))
    assert sorted(path.name for path in Path().iterdir()) == sorted([name, error.kept_at.name])


def test_saves_from_many_threads_leave_one_whole_file():
    models = [gf.FieldEncoder(image_size=size) for size in range(2, 10)]
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(gf.save, models, ["model"] * len(models)))
    assert list(files()) == ["model"]
    assert gf.load("model").image_size in range(2, 10)


@posix_only
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("name", ["out", "out.npy"])
def test_a_link_is_followed_and_stays_a_link(name, exists):
    Path("disk").mkdir()
    if exists:
        export(f"disk/{name}", 1)
    Path(name).symlink_to(f"disk/{name}")
    export(name, overwrite=exists)
    assert Path(name).is_symlink()
    assert (len(np.load(f"disk/{name}")) if "." in name else count_pictures("disk")) == 6


@pytest.mark.usefixtures("_any_file_system")
def test_the_current_folder_is_filled_where_it_is():
    inode = Path().stat().st_ino
    export(".")
    gf.export(X[:2], ".", image_size=4, overwrite=True)
    assert sorted(path.name for path in Path().iterdir()) == ["0.png", "1.png", "manifest.csv"]
    assert Path.cwd().stat().st_ino == inode


@pytest.mark.parametrize("target", [".", "out"])
@pytest.mark.parametrize("failing_call", range(1, 9))
def test_ctrl_c_during_the_renames_leaves_the_old_or_the_new(target, failing_call, monkeypatch):
    export(target)
    old = files()
    rename = Path.rename
    calls = []

    def rename_and_interrupt(source, destination):
        moved = rename(source, destination)
        # The first move of the scratch folder is not part of the replacement.
        if not source.name.endswith(".partial"):
            calls.append(source)
            if len(calls) == failing_call:
                raise KeyboardInterrupt
        return moved

    monkeypatch.setattr(Path, "rename", rename_and_interrupt)
    try:
        export(target, 3, overwrite=True)
    except KeyboardInterrupt:
        assert files() == old
    else:
        assert failing_call > len(calls)
        assert count_pictures(".") == 3
    assert not list(Path().rglob(".gramfield-*"))


def test_a_folder_that_cannot_be_renamed_is_refilled(monkeypatch):
    """Windows refuses to rename a folder that a program has open."""
    export("out")
    rename = Path.rename

    def refuse_the_folder(source, destination):
        if source.name == "out":
            raise PermissionError(errno.EACCES, "in use")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", refuse_the_folder)
    export("out", 2, overwrite=True)
    assert count_pictures(".") == count_pictures("out") == 2


def test_junk_does_not_block_and_a_volumes_folders_stay():
    Path("out/lost+found").mkdir(parents=True)
    Path("out/lost+found/17").write_bytes(b"recovered")
    Path("out/.DS_Store").touch()
    export("out")
    for name in (".DS_Store", "bell/Thumbs.db", "desktop.ini", "bell/._1.png"):
        Path("out", name).touch()
    export("out", 1, overwrite=True)
    assert sorted(files("out")) == ["cylinder/0.png", "lost+found/17", "manifest.csv"]


@pytest.mark.parametrize("name", ["bell/notes.png", "notes.txt", "mine/"])
def test_a_folder_with_anything_else_is_never_replaced(name):
    export("out")
    if name.endswith("/"):
        Path("out", name).mkdir()
    else:
        Path("out", name).touch()
    with pytest.raises(FileExistsError, match=f"holds {name.strip('/')}"):
        export("out", overwrite=True)
    assert Path("out", name).exists()


def test_a_path_of_the_wrong_kind_is_refused_before_any_work():
    Path("folder.npy").mkdir()
    Path("file").touch()
    for path, error, message in [
        ("folder.npy", ValueError, "it is a folder"),
        ("file", ValueError, "names another file"),
        ("a.png", ValueError, "names another file"),
        ("missing/a.npy", FileNotFoundError, "there is no folder"),
    ]:
        with pytest.raises(error, match=message):
            export(path, overwrite=True)


@posix_only
def test_permissions_are_ordinary_or_those_of_what_was_replaced():
    def mode(path):
        return stat.S_IMODE(Path(path).stat().st_mode)

    umask = os.umask(0o027)
    try:
        export("out")
        export("a.npy")
        gf.save(gf.FieldEncoder(), "model")
    finally:
        os.umask(umask)
    assert {mode("out"), mode("out/bell")} == {0o750}
    assert {mode(name) for name in files()} == {0o640}
    Path("out").chmod(0o700)
    Path("a.npy").chmod(0o600)
    export("out", overwrite=True)
    export("a.npy", overwrite=True)
    assert (mode("out"), mode("a.npy")) == (0o700, 0o600)


@posix_only
@pytest.mark.parametrize(("name", "count"), [("a.npy", 6), ("out", 6), ("out", 60)])
def test_every_file_is_flushed_before_the_rename(name, count, monkeypatch):
    flushed = set()

    def record(descriptor):
        if not Path(name).exists():
            flushed.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record)
    monkeypatch.setattr(flushing, "_flush_file_system", lambda folder: False)
    gf.export(np.resize(X, (count, 16)), name)
    assert {path.stat().st_ino for path in Path().rglob("*")} <= flushed


def test_a_failed_flush_keeps_the_old_file_and_names_it(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    export("a.npy")
    old = files()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left on device: 'a\.npy'"):
        export("a.npy", 2, overwrite=True)
    assert files() == old


def run(code, prefix=()):
    code = "import os, signal, numpy as np, gramfield as gf\n" + textwrap.dedent(code)
    command = [*prefix, sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


TERMINATED_EXPORT = """
    from gramfield._io.tiling import Tiling
    compress = Tiling.compress
    Tiling.compress = lambda *arguments: signal.raise_signal(signal.SIGTERM) or compress(*arguments)
    gf.export(np.eye(8), "out")
"""


@posix_only
def test_sigterm_cleans_up_and_then_ends_the_process():
    assert run(TERMINATED_EXPORT).returncode == -signal.SIGTERM
    assert list(Path().iterdir()) == []


@posix_only
def test_a_programs_own_handler_is_left_alone():
    handler = "\n    signal.signal(signal.SIGTERM, lambda *_: print('mine'))"
    done = run(handler + TERMINATED_EXPORT)
    assert (done.returncode, done.stdout) == (0, "mine\n")
    assert count_pictures("out") == 8


def test_no_handler_is_left_behind():
    before = signal.getsignal(signal.SIGTERM)
    export("out")
    assert signal.getsignal(signal.SIGTERM) is before


def run_with_mounts(mounts, code):
    """Run Python in a mount namespace of its own, which ends with it."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    try:
        subprocess.run([*unshare, mounts], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs mount namespaces")
    done = run(code, [*unshare, f'{mounts} && exec "$@"', "sh"])
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mounted_folders_and_files_are_written_through():
    for name in ("volume", "mounted"):
        Path(name).mkdir()
    for name in ("host.npy", "mounted.npy"):
        Path(name).write_bytes(b"old" * 1000)
    run_with_mounts(
        "mount --bind volume mounted && mount --bind host.npy mounted.npy",
        """
        for count in (5, 2, 3):
            gf.export(np.eye(count, 8), "mounted", overwrite=True)
            gf.export(np.eye(count, 8), "mounted.npy", overwrite=True)
        """,
    )
    assert sorted(files("volume")) == ["0.png", "1.png", "2.png", "manifest.csv"]
    np.testing.assert_array_equal(np.load("host.npy"), gf.encode(np.eye(3, 8)))
    assert not list(Path().rglob(".gramfield-*"))


def test_a_full_disk_keeps_the_old_results():
    Path("disk").mkdir()
    printed = run_with_mounts(
        "mount -t tmpfs -o size=200k none disk",
        """
        X = np.random.default_rng(0).normal(size=(200, 32))
        os.mkdir("disk/kept")
        for path in ("disk/kept/out", "disk/kept/a.npy"):
            gf.export(X[:2], path)
            try:
                gf.export(X, path, overwrite=True)
            except OSError as error:
                print(error.errno, error.filename)
        print(sorted(os.listdir("disk/kept")), len(os.listdir("disk/kept/out")))
        """,
    )
    assert printed.splitlines() == [
        f"{errno.ENOSPC} disk/kept/out",
        f"{errno.ENOSPC} disk/kept/a.npy",
        "['a.npy', 'out'] 3",
    ]

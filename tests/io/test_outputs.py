"""An output appears whole or not at all, and nothing else at its path is lost."""

import errno
import os
import signal
import stat
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import gramfield as gf
import numpy as np
import pytest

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


def export_while(path, interference, **options):
    """Export two series, while something else happens in the middle of the writing."""

    def read(chunk):
        interference()
        return chunk

    lazy = da.from_array(X[:2]).map_blocks(read, meta=X[:0])
    return gf.export(lazy, path, image_size=4, **options)


def kept_aside(path, interference, **options):
    """Return the path that an export falls back on, when its own is taken meanwhile."""
    with pytest.raises(FileExistsError, match="something else wrote to it") as caught:
        export_while(path, interference, **options)
    kept_at = caught.value.kept_at
    assert str(kept_at) in str(caught.value)
    assert (len(np.load(kept_at)) if kept_at.is_file() else count_pictures(kept_at)) == 2
    return kept_at.name


def before_each_rename(monkeypatch, action):
    """Call `action(source, destination)` before anything is renamed."""
    for name in ("rename", "replace"):
        original = getattr(os, name)

        def rename(source, destination, original=original):
            action(Path(source), Path(destination))
            original(source, destination)

        monkeypatch.setattr(os, name, rename)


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
    name = kept_aside("a.npy", lambda: Path("a.npy").write_bytes(b"mine"), overwrite=overwrite)
    assert name == "a-3.npy"
    assert (files()["a.npy"], files()["a-2.npy"]) == (b"mine", b"older")


def test_a_file_that_changes_meanwhile_is_kept():
    Path("a.npy").write_bytes(b"old")
    kept_aside("a.npy", lambda: Path("a.npy").write_bytes(b"edited"), overwrite=True)
    assert files()["a.npy"] == b"edited"


@pytest.mark.parametrize("before", ["nothing", "empty", "export"])
def test_files_that_appear_in_a_folder_meanwhile_are_kept(before):
    def add_notes():
        Path("out").mkdir(exist_ok=True)
        Path("out/notes.txt").write_bytes(b"mine")

    if before == "empty":
        Path("out").mkdir()
    elif before == "export":
        export("out")
    old = files("out")
    assert kept_aside("out", add_notes, overwrite=True) == "out-2"
    assert files("out") == old | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["bell/notes.txt", "bell/1.png"])
def test_a_file_that_is_written_at_the_last_moment_is_kept(name, monkeypatch):
    export("out")
    old = files("out")

    def write_once_the_manifest_leaves(source, destination):
        if source == Path("out/manifest.csv").resolve():
            Path("out", name).write_bytes(b"mine")

    before_each_rename(monkeypatch, write_once_the_manifest_leaves)
    with pytest.raises(FileExistsError):
        export("out", 2, overwrite=True)
    assert files("out") == old | {name: b"mine"}
    assert count_pictures("out-2") == 2
    assert not list(Path().rglob(".gramfield-*"))


@pytest.mark.parametrize("name", ["out", "out.npy"])
def test_two_writers_to_one_path_lose_nothing(name):
    other_name = kept_aside(name, lambda: export(name))
    assert sorted(path.name for path in Path().iterdir()) == sorted([name, other_name])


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
def test_ctrl_c_at_any_rename_leaves_the_old_folder(target, monkeypatch):
    export(target)
    old = files()
    renames_left = 0

    def interrupt(source, destination):
        nonlocal renames_left
        renames_left -= 1
        if renames_left == 0:
            raise KeyboardInterrupt

    before_each_rename(monkeypatch, interrupt)
    for failing_rename in range(1, 100):
        renames_left = failing_rename
        try:
            export(target, 3, overwrite=True)
            break
        except KeyboardInterrupt:
            assert files() == old
            assert not list(Path().rglob(".gramfield-*"))
    assert failing_rename > len(old)
    assert count_pictures(".") == 3


def test_old_folders_that_cannot_be_renamed_are_refilled(monkeypatch):
    """OverlayFS renames no folder of a lower layer, such as one that a Docker image brought."""
    export("out")
    lower_layer = {path.stat().st_ino for path in Path().rglob("*") if path.is_dir()}

    def refuse(source, destination):
        if source.stat().st_ino in lower_layer:
            raise OSError(errno.EXDEV, "Invalid cross-device link")

    before_each_rename(monkeypatch, refuse)
    export("out", 2, overwrite=True)
    assert count_pictures(".") == count_pictures("out") == 2


def hold_open(monkeypatch, attempts):
    """Refuse some renames, as Windows does while another program has the file open."""
    errors = [PermissionError(errno.EACCES, "Access is denied") for _ in range(attempts)]

    def refuse(source, destination):
        if errors and "model" in (source.name, destination.name):
            errors[-1].winerror = 5
            raise errors.pop()

    before_each_rename(monkeypatch, refuse)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_file_that_is_open_for_a_moment_is_replaced(monkeypatch):
    gf.save(gf.FieldEncoder(image_size=2), "model")
    hold_open(monkeypatch, attempts=3)
    gf.save(gf.FieldEncoder(image_size=3), "model")
    assert list(files()) == ["model"]
    assert gf.load("model").image_size == 3


def test_a_file_that_stays_open_is_kept_and_so_is_the_result(monkeypatch):
    gf.save(gf.FieldEncoder(image_size=2), "model")
    hold_open(monkeypatch, attempts=1000)
    with pytest.raises(OSError, match=r"Access is denied\. The new results are in .*model-2"):
        gf.save(gf.FieldEncoder(image_size=3), "model")
    assert [gf.load(name).image_size for name in ("model", "model-2")] == [2, 3]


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
def test_an_array_or_a_model_is_flushed_once_before_it_takes_its_name(monkeypatch):
    flushes = []

    def record(descriptor):
        named = {path.stat().st_ino for path in Path().iterdir()}
        inode = os.fstat(descriptor).st_ino
        flushes.append((inode, inode in named))

    monkeypatch.setattr(os, "fsync", record)
    export("a.npy")
    export("pictures")
    gf.save(gf.FieldEncoder(), "model")
    assert flushes == [(Path(name).stat().st_ino, False) for name in ("a.npy", "model")]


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
    code = "import os, numpy as np, gramfield as gf\n" + textwrap.dedent(code)
    command = [*prefix, sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_programs_signal_handlers_are_left_alone():
    seen = [signal.getsignal(signal.SIGTERM)]
    export_while("out", lambda: seen.append(signal.getsignal(signal.SIGTERM)))
    assert seen == [seen[0]] * 2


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


def test_a_folder_in_the_lower_layer_of_an_overlay_is_replaced():
    for name in ("lower", "upper", "work", "merged"):
        Path(name).mkdir()
    export("lower/out")
    printed = run_with_mounts(
        "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr none merged",
        """
        gf.export(np.eye(2, 8), "merged/out", ["bell", "box"], overwrite=True)
        print(os.listdir("merged"), sorted(os.listdir("merged/out")), os.listdir("merged/out/bell"))
        """,
    )
    assert printed.strip() == "['out'] ['bell', 'box', 'manifest.csv'] ['0.png']"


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

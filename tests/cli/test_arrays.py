"""The command for arrays."""

import errno
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from kmcore._cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch, blobs):
    """The working directory, holding only rows.npy."""
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", blobs[0])
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_refused(command, message, folder, capsys, status=1):
    before = contents(folder)
    assert main(command.split()) == status
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.startswith("kmcore: ")
    assert printed.err.count("\n") == 1
    assert message in printed.err
    assert contents(folder) == before


def test_without_arguments_it_clusters_generated_data(python_environment, tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "kmcore"],
        env=python_environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    for expected in "200,000 x 32 float32", "clusters    64", "time  ", kmcore.__version__:
        assert expected in result.stdout
    assert result.stderr == ""
    assert not list(tmp_path.iterdir())


def test_labels_are_those_of_the_library_under_exactly_the_given_name(folder, blobs, capsys):
    (folder / "out").write_text("an earlier result")
    assert main(["rows.npy", "-k", "6", "--labels", "out", "--seed", "3", "--threads", "1"]) == 0
    model = kmcore.KMeans(6, random_state=3).fit(blobs[0])
    assert_array_equal(np.load("out"), model.labels_, strict=True)
    assert f"{model.inertia_:.9g}" in capsys.readouterr().out
    assert set(contents(folder)) == {"rows.npy", "out"}


def test_a_file_larger_than_the_limit(folder, capsys):
    X = np.random.default_rng(0).integers(256, size=(20_000, 8), dtype=np.uint8)
    np.save("rows.npy", X)
    command = "rows.npy -k 3 --init k-means|| --memory-limit 300kB --labels l --centers c"
    model = kmcore.KMeans(3, init="k-means||", random_state=0).fit(X)
    assert main(command.split()) == 0
    assert_array_equal(np.load("l"), model.labels_, strict=True)
    assert_array_equal(np.load("c"), model.cluster_centers_, strict=True)
    sizes = np.bincount(model.labels_)
    assert f"of {sizes.min():,} to {sizes.max():,} rows" in capsys.readouterr().out


def test_a_file_needs_k(folder, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["rows.npy"])
    assert "number of clusters with -k" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent.npy -k 2", "Cannot read absent.npy"),
        (". -k 2", "Cannot read ."),
        ("rows.npy -k 0", "n_clusters must be"),
        ("rows.npy -k 201 --labels out.npy", "n_clusters=201"),
        ("rows.npy -k 2 --seed -1", "random_state must be"),
        ("rows.npy -k 2 --labels ./rows.npy", "is the input file"),
        ("rows.npy -k 2 --labels a --centers ./a", "is the file of --labels"),
        ("rows.npy -k 2 --memory-limit lots", "memory_limit must be"),
        ("rows.npy -k 2 --labels .", "not a regular file"),
        ("rows.npy -k 2 --labels absent/out.npy", "not a writable directory"),
    ],
)
def test_wrong_arguments(folder, capsys, command, message):
    assert_refused(command, message, folder, capsys)


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need privileges")
def test_a_link_to_the_input_is_not_overwritten(folder, capsys):
    (folder / "link.npy").symlink_to("rows.npy")
    assert_refused("rows.npy -k 2 --labels link.npy", "is the input file", folder, capsys)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: b"",
        lambda saved: b"1,2\n3,4\n",
        lambda saved: saved[:-8],
        lambda saved: saved.replace(b"}", b"(", 1),
    ],
)
def test_damaged_files(folder, capsys, damage):
    path = folder / "rows.npy"
    path.write_bytes(damage(path.read_bytes()))
    assert_refused("rows.npy -k 2", "not a complete .npy file", folder, capsys)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1.0], [np.nan]]), "row 1, column 0"),
        (np.arange(5), "must be 2-D"),
        (np.empty((0, 3)), "empty"),
        (np.array([["a"], ["b"]]), "text"),
        (np.array([[1], [None]]), "not a complete .npy file of numbers"),
    ],
)
def test_wrong_arrays(folder, capsys, array, message):
    np.save("rows.npy", array)
    assert_refused("rows.npy -k 2 --labels out.npy", message, folder, capsys)


@pytest.mark.parametrize(
    ("failure", "message", "status"),
    [
        (OSError(errno.ENOSPC, "No space left"), "Cannot write out.npy: No space left", 1),
        (KeyboardInterrupt(), "interrupted", 130),
    ],
)
def test_a_failed_write_keeps_the_old_output(folder, capsys, monkeypatch, failure, message, status):
    def save_a_part(source, file):
        file.write(b"\x93NUMPY")
        raise failure

    (folder / "out.npy").write_text("an earlier result")
    monkeypatch.setattr(shutil, "copyfileobj", save_a_part)
    assert_refused("rows.npy -k 2 --labels out.npy", message, folder, capsys, status)


def test_new_labels_never_stand_beside_old_centers(folder, capsys, monkeypatch):
    def save_a_part(file, array):
        file.write(b"\x93NUMPY")
        raise OSError(errno.ENOSPC, "No space left")

    for name in "l.npy", "c.npy":
        (folder / name).write_text("an earlier result")
    monkeypatch.setattr(np, "save", save_a_part)
    command = "rows.npy -k 2 --labels l.npy --centers c.npy"
    assert_refused(command, "Cannot write c.npy: No space left", folder, capsys)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_output_stays_private(folder, blobs):
    (out := folder / "out.npy").touch(0o600)
    assert main(["rows.npy", "-k", "2", "--labels", "out.npy"]) == 0
    assert out.stat().st_mode & 0o777 == 0o600
    assert len(np.load(out)) == len(blobs[0])


def test_a_warning_is_one_line(folder, capsys):
    np.save("rows.npy", np.ones((5, 2)))
    assert main(["rows.npy", "-k", "2"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("kmcore: warning: ")
    assert "distinct" in line

import os
import resource
import shutil
from contextlib import contextmanager

import pytest

from driftwake.core.errors import InputError
from driftwake.core.output_files import check_output_paths, list_files, stage_files, write_atomically


def read_contents(directory):
    return {str(path): (directory / path).read_text() for path in list_files(directory)}


@contextmanager
def limit_file_size(max_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["data.csv", "symlink", "hardlink"])
def test_output_that_resolves_to_an_input_raises(tmp_path, name):
    (data := tmp_path / "data.csv").write_text("a,y")
    (tmp_path / "symlink").symlink_to(data)
    (tmp_path / "hardlink").hardlink_to(data)
    with pytest.raises(InputError, match=f"--save would overwrite the input file .*{name}"):
        check_output_paths({"--events": None, "--save": tmp_path / name}, [None, "sea", str(data)])


def test_two_outputs_with_the_same_path_raise(tmp_path):
    check_output_paths({"--save": tmp_path / "a", "--events": tmp_path / "b"}, ["-"])
    with pytest.raises(InputError, match="--save and --events both name"):
        check_output_paths({"--save": tmp_path / "a", "--events": tmp_path / "a"}, [])


def test_failed_write_keeps_the_earlier_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(OSError, match=f"too large: '{path}'"), limit_file_size(1 << 20):
        write_atomically(path, bytes(2 << 20))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_write_keeps_a_symlink_and_the_mode(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_write_to_a_fifo_is_direct(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(path, b"event")
        assert reader.read() == b"event"


@pytest.mark.parametrize("failing_move", [*range(4), None])
def test_staged_files_replace_all_or_none(tmp_path, monkeypatch, failing_move):
    before = {"replaced": "old", "obsolete": "old", "unrelated": "old"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    move_indexes, move_file = iter(range(100)), shutil.move

    def move_or_fail(source, target):
        if next(move_indexes) == failing_move:
            raise OSError("disk failure")
        move_file(source, target)

    def replace_files():
        with stage_files(tmp_path, obsolete=[tmp_path / "obsolete"]) as staging_directory:
            for name in ("added", "replaced"):
                (staging_directory / name).write_text("new")

    monkeypatch.setattr(shutil, "move", move_or_fail)
    if failing_move is None:
        replace_files()
        assert read_contents(tmp_path) == {"added": "new", "replaced": "new", "unrelated": "old"}
    else:
        with pytest.raises(OSError, match="disk failure"):
            replace_files()
        assert read_contents(tmp_path) == before

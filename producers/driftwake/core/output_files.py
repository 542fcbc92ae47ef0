"""Atomic writes of output files, and checks that no input file is overwritten."""

import os
import shutil
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from driftwake.core.errors import InputError

_STAGING_PREFIX = ".driftwake-"


def check_output_paths(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Raise InputError if a path in `outputs`, keyed by option, is also an input or another output.

    The input "-" is standard input, which a shell may have redirected from a file.
    """
    input_paths = [Path("/dev/stdin" if str(path) == "-" else path) for path in inputs if path]
    options: dict[str, str] = {}
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"cannot write {str(path)!r}: it is a directory, or its directory does not exist"
            )
        if any(is_same_file(path, input_path) for input_path in input_paths):
            raise InputError(f"{option} would overwrite the input file {path}; choose another path")
        if (other_option := options.setdefault(os.path.realpath(path), option)) != option:
            raise InputError(f"{other_option} and {option} both name {path}; choose two paths")


def is_same_file(first: Path, second: Path) -> bool:
    """Return whether both paths resolve to the same regular file, following links."""
    return first.is_file() and second.is_file() and first.samefile(second)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file completely or not at all. A pipe or device, such as /dev/stdout, is written directly."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    target = path.resolve()
    try:
        with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=target.parent) as staging_directory:
            staged_path = Path(staging_directory, target.name)
            staged_path.write_bytes(data)
            _prepare_replacement(staged_path, target)
            staged_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def stage_files(directory: Path, obsolete: Iterable[Path] = ()) -> Generator[Path]:
    """Yield an empty directory, whose files then move into `directory` while `obsolete` files are removed.

    After an exception, in the block or during the moves, `directory` has the files that it had before.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=directory) as temp_directory, ExitStack() as rollback:
        (staging_directory := Path(temp_directory, "new")).mkdir()
        yield staging_directory
        sources = {directory / name: staging_directory / name for name in list_files(staging_directory)}
        for target, staged_path in sources.items():
            if target.is_dir():
                raise InputError(f"cannot write {target}: it is a directory")
            target.parent.mkdir(parents=True, exist_ok=True)
            _prepare_replacement(staged_path, target)
        for index, target in enumerate(dict.fromkeys([*sources, *obsolete])):
            if target.exists(follow_symlinks=False):
                shutil.move(target, backup := Path(temp_directory, f"old-{index}"))
                rollback.callback(shutil.move, backup, target)
            if target in sources:
                shutil.move(sources[target], target)
                rollback.callback(target.unlink)
        rollback.pop_all()


def list_files(directory: Path) -> list[Path]:
    """Return the files under `directory`, relative to it."""
    return sorted(path.relative_to(directory) for path in directory.rglob("*") if path.is_file())


def _prepare_replacement(staged_path: Path, target: Path) -> None:
    """Flush `staged_path`, since a full disk may only now be reported, and copy the mode of `target`."""
    with staged_path.open("rb") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(target, staged_path)

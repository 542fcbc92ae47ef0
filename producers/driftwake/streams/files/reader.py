"""Opens a data file, detects its format and dispatches to that format's reader."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch
from driftwake.records.layout import Layout
from driftwake.streams.files.arff import read_arff
from driftwake.streams.files.delimited import read_delimited
from driftwake.streams.files.label_check import LabelCheck
from driftwake.streams.files.line_reader import LineReader
from driftwake.streams.files.table_schema import LABEL_NAMES, FileContent
lazy from driftwake.streams.files.json_lines import read_json_lines
lazy from driftwake.streams.files.parquet import read_parquet

_ARFF_START = re.compile(r"(\s*+%.*+)*+\s*+@(relation|attribute)\s", re.IGNORECASE)
_JSON_START = re.compile(r"(\s*+(#|//|```).*+)*+\s*+(\[\s*+)?\{\s*+[\"'}]")
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_READ_ERRORS = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)


def read_file(path: str | Path, layout: Layout | None = None, count: int | None = None) -> Iterator[Batch]:
    """Yield at most `count` records of the file at `path`, or of standard input if `path` is "-".

    The suffix determines the compression, and the content the format. Ids, times and keys are read if
    `layout` names their fields.
    """
    name = "standard input" if str(path) == "-" else str(path)
    layout, is_regular_file = layout or Layout(), str(path) != "-" and Path(path).is_file()
    record_count = 0
    try:
        with ExitStack() as stack:
            content = _open_content(_open_decompressed(Path(path), stack), stack, name, layout)
            is_guessed = layout.is_native and (content.layout.label or "label").lower() not in LABEL_NAMES
            check = LabelCheck(name, content, is_guessed=is_guessed)
            for batch in check.check_batches(read_ahead=is_regular_file):
                if len(rows := batch if count is None else batch[: max(count - record_count, 0)]):
                    yield rows
                record_count += len(batch)
                is_done = count is not None and record_count >= max(count, 1)
                if is_done and not (is_regular_file and check.may_be_constant):
                    return
    except _READ_ERRORS as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
    if not record_count:
        raise InputError(f"{name}: there are no records")


def _open_decompressed(path: Path, stack: ExitStack) -> Any:
    if str(path) == "-":
        return stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
    file = stack.enter_context(path.open("rb"))
    match path.suffix.lower():
        case suffix if suffix in _DECOMPRESSORS:
            return _DECOMPRESSORS[suffix](file)
        case ".zst" | ".lz4" as suffix:
            return io.BufferedReader(pa.CompressedInputStream(file, "lz4" if suffix == ".lz4" else "zstd"))
        case ".zip":
            archive = zipfile.ZipFile(file)
            members = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
            if len(members) != 1:
                raise InputError(f"{path}: expected one file in the archive, found {len(members)}")
            try:
                return archive.open(members[0])
            except RuntimeError as error:  # encrypted, or an unknown compression
                raise InputError(f"{path}: {error}") from None
    return file


def _open_content(stream: Any, stack: ExitStack, name: str, layout: Layout) -> FileContent:
    if stream.peek(5).startswith(b"PAR1\x15"):
        return read_parquet(stream, stack, name, layout)
    reader = LineReader(stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")), name)
    if _ARFF_START.match(reader.buffer):
        return read_arff(reader, layout)
    if _JSON_START.match(reader.buffer):
        return read_json_lines(reader, layout)
    return read_delimited(reader, layout)

import pytest

from driftwake.records.layout import Layout
from driftwake.streams.files import line_reader
from driftwake.streams.files.reader import read_file


@pytest.fixture(params=[line_reader.BLOCK_CHARACTERS, 200], ids=["one block", "small blocks"])
def read_content(request, tmp_path, monkeypatch):
    monkeypatch.setattr(line_reader, "BLOCK_CHARACTERS", request.param)

    def read_content(content, name="data", **layout):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_file(tmp_path / name, Layout(**layout)))

    return read_content

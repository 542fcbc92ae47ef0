import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.streams import open_source, prefetching_reader


@pytest.fixture
def csv_path(tmp_path, monkeypatch):
    monkeypatch.setattr(prefetching_reader, "BATCH_SIZE", 7)
    monkeypatch.setattr(prefetching_reader, "_MAX_PREFETCHED_CELLS", 50)
    (path := tmp_path / "rows.csv").write_text(
        "x,label\n" + "".join(f"{index}.5,a\n" for index in range(1000))
    )
    return path


def test_every_record_is_yielded_once_in_order(csv_path):
    columns = [
        batch.numeric["x"] for batch in prefetching_reader.PrefetchingReader(open_source(str(csv_path)))
    ]
    assert np.concatenate(columns).tolist() == [index + 0.5 for index in range(1000)]


def test_prefetch_thread_error_propagates_to_caller(csv_path, monkeypatch):
    monkeypatch.setattr(prefetching_reader, "BATCH_SIZE", 10_000)
    csv_path.write_text(csv_path.read_text() + "1.5,a\n" * 1_000_000 + "1,2,3\n")
    with pytest.raises(InputError, match="line 1001002"):
        list(prefetching_reader.PrefetchingReader(open_source(str(csv_path))))

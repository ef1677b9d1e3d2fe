import pytest

from highbeam.formats.tables import parquet, spill, text


@pytest.fixture(scope="module")
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE_BYTES", 61)
        patch.setattr(parquet, "PIECE_ROWS", 4)
        patch.setattr(spill, "_BATCH_ROWS", 2)
        yield

"""The encoding of a large file is found from all its bytes, though the detector reads few of valid UTF-8."""

import pyarrow as pa
import pytest

from explain.tables import text


@pytest.fixture
def detected_sizes(monkeypatch):
    monkeypatch.setattr(text, "N_DETECTED_BYTES", 101)
    sizes = []
    detect = text.chardet.detect
    monkeypatch.setattr(text.chardet, "detect", lambda data, **given: sizes.append(len(data)) or detect(data, **given))
    return sizes


@pytest.mark.parametrize("content", ["é" * 200, "a,b\n" * 100 + "Zürich"], ids=["split character", "late accent"])
def test_the_detector_reads_only_the_start_of_utf8(content, detected_sizes):
    data, encoding = text.to_utf8(pa.py_buffer(content.encode()), None)
    assert (data.to_pybytes().decode(), encoding) == (content, "utf-8")
    assert max(detected_sizes) <= 101


def test_a_late_byte_of_another_encoding_is_found(detected_sizes):
    content = "city,rent\n" + "Bern,1200\n" * 100 + "Zürich,1500\n"
    data, encoding = text.to_utf8(pa.py_buffer(content.encode("cp1252")), None)
    assert (data.to_pybytes().decode(), encoding) == (content, "cp1252")

"""A reader and a writer of the part of Universal Binary JSON (UBJ) that XGBoost writes.

XGBoost's own reader runs past the end of a file that is cut off.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# By the marker that comes before a value. Numbers are big-endian.
_NUMBER_TYPES: dict[bytes, np.dtype[Any]] = {
    b"i": np.dtype(">i1"),
    b"U": np.dtype(">u1"),
    b"C": np.dtype(">i1"),
    b"I": np.dtype(">i2"),
    b"l": np.dtype(">i4"),
    b"L": np.dtype(">i8"),
    b"d": np.dtype(">f4"),
    b"D": np.dtype(">f8"),
}
_MARKERS = {dtype: marker for marker, dtype in _NUMBER_TYPES.items() if marker != b"C"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(data: bytes) -> Any:
    """Like `json.loads`, but typed arrays become NumPy arrays. Raises ValueError or KeyError on malformed data."""
    return _Reader(data).value()


def dumps(value: Any) -> bytes:
    """The reverse of `loads`."""
    if isinstance(value, dict):
        return b"{" + b"".join(_counted(key.encode()) + dumps(member) for key, member in value.items()) + b"}"
    if isinstance(value, np.ndarray):
        return b"[$" + _MARKERS[value.dtype] + b"#" + dumps(len(value)) + value.tobytes()
    if isinstance(value, list):
        return b"[#" + dumps(len(value)) + b"".join(map(dumps, value))
    if isinstance(value, str):
        return b"S" + _counted(value.encode())
    for marker, constant in _CONSTANTS.items():
        if value is constant:
            return marker
    marker = b"L" if isinstance(value, int) else b"d"
    return marker + np.array(value, _NUMBER_TYPES[marker]).tobytes()


def _counted(text: bytes) -> bytes:
    return dumps(len(text)) + text


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker == b"{":
            return self._object()
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._numbers(marker, 1).item()

    def _object(self) -> dict[str, Any]:
        members = {}
        while not self._skip(b"}"):
            key = self._text()
            members[key] = self.value()
        return members

    def _array(self) -> list[Any] | NDArray[Any]:
        # An array may declare the type of its items after "$", and their number after "#".
        item_marker = self._take(1) if self._skip(b"$") else None
        if self._skip(b"#"):
            count = self.value()
            if item_marker:
                return self._numbers(item_marker, count)
            return [self.value() for _ in range(count)]
        items = []
        while not self._skip(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        n_bytes = self.value()
        return self._take(n_bytes).decode(errors="replace")

    def _numbers(self, marker: bytes, count: int) -> NDArray[Any]:
        dtype = _NUMBER_TYPES[marker]
        return np.frombuffer(self._take(count * dtype.itemsize), dtype)

    def _skip(self, marker: bytes) -> bool:
        """Move past the marker if it comes next, and say whether it did."""
        is_next = self._data.startswith(marker, self._position)
        if is_next:
            self._position += 1
        return is_next

    def _take(self, n_bytes: int) -> bytes:
        start = self._position
        if not 0 <= n_bytes <= len(self._data) - start:
            raise ValueError("The data ends too soon.")
        self._position += n_bytes
        return self._data[start : self._position]

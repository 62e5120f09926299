"""Reads the part of Universal Binary JSON that XGBoost writes. XGBoost's own reader runs past the end of a cut file."""

from typing import Any

import numpy as np

_KINDS = {b"i": "i1", b"U": "u1", b"C": "i1", b"I": "i2", b"l": "i4", b"L": "i8", b"d": "f4", b"D": "f8"}
_NUMBERS = {marker: np.dtype(f">{kind}") for marker, kind in _KINDS.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(data: bytes) -> Any:
    """Typed arrays become NumPy arrays. Raises ValueError or KeyError if the data is cut off or malformed."""
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker == b"{":
            return self._object()
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self._numbers(marker, 1).item()

    def _object(self) -> dict[str, Any]:
        members = {}
        while not self._skip(b"}"):
            key = self._text()
            members[key] = self.value()
        return members

    def _array(self) -> Any:
        marker = self._take(1) if self._skip(b"$") else None
        if self._skip(b"#"):
            count = self.value()
            return self._numbers(marker, count) if marker else [self.value() for _ in range(count)]
        items = []
        while not self._skip(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self.value()).decode(errors="replace")

    def _numbers(self, marker: bytes, count: int) -> Any:
        return np.frombuffer(self._take(count * _NUMBERS[marker].itemsize), _NUMBERS[marker])

    def _skip(self, marker: bytes) -> bool:
        found = self._data.startswith(marker, self._at)
        self._at += found
        return found

    def _take(self, n_bytes: int) -> bytes:
        if not 0 <= n_bytes <= len(self._data) - self._at:
            raise ValueError("The data ends too soon.")
        self._at += n_bytes
        return self._data[self._at - n_bytes : self._at]

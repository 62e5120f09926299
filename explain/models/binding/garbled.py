"""A file in another code page is read as Windows-1252, since no detector tells them apart. The model's levels can."""

from collections.abc import Iterable
from typing import Any

from explain.errors import Mismatch

# Where several spell a level alike, the first is named.
_ENCODINGS = [
    "utf-8",
    *(f"cp{number}" for number in (1250, 1251, 1253, 1254, 1255, 1256, 1257, 1258, 874, 932, 936, 949, 950)),
    *("euc_jp", "iso8859_2", "iso8859_15", "koi8_r", "mac_roman", "cp850", "cp852", "cp866"),
]


def check_not_garbled(name: str, cells: Iterable[Any], levels: Iterable[Any]) -> None:
    """Refuse a column that holds one of the model's levels as a wrong encoding spells it, and none of them rightly.

    Where both spellings occur, the rows themselves are faulty, and the model meets them so.
    """
    own = _non_ascii(cells)
    known = _non_ascii(levels)
    if not own or not own.isdisjoint(known):
        return
    for encoding in _ENCODINGS:
        for level in sorted(known):
            garbled = level.encode(encoding, "replace").decode("cp1252", "replace")
            if garbled in own:
                raise Mismatch(
                    f"{name!r} holds {garbled!r}, which is the model's level {level!r} in a wrong encoding. "
                    f"Read the table's file with `encoding` set to {encoding}."
                )


def _non_ascii(values: Iterable[Any]) -> set[str]:
    return {value for value in values if isinstance(value, str) and not value.isascii()}

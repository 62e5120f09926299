"""Several libraries save their models as JSON objects. The first key tells whose a file is."""

import re
from codecs import BOM_UTF8

_JSON_KEY = re.compile(rb'\s*\{\s*"(\w+)"')
# Universal Binary JSON gives a key's length first, as a type marker and 1 to 8 bytes.
_BINARY_KEY = re.compile(rb"\{(?:[iU]|I\0|l\0{3}|L\0{7})(.)(\w+)", re.DOTALL)


def first_key(opening: bytes) -> str | None:
    """The first key of the object in a file that starts with these bytes. None if it holds no JSON object."""
    in_text = _JSON_KEY.match(opening.removeprefix(BOM_UTF8))
    if in_text:
        return in_text[1].decode()
    in_binary = _BINARY_KEY.match(opening)
    if in_binary:
        length = ord(in_binary[1])
        return in_binary[2][:length].decode()
    return None

"""The tags of an uploaded model or dataset."""

from typing import Annotated

from pydantic import Field

MAX_TAGS = 50
# PostgreSQL indexes up to 2,700 bytes, and a character takes up to 4.
MAX_KEY_LENGTH = 100
MAX_VALUE_LENGTH = 500

# A key has no `=`, since that ends it in a filter.
_KEY = rf"[^=\x00-\x1f]{{1,{MAX_KEY_LENGTH}}}"
_VALUE = rf"[^\x00-\x1f]{{0,{MAX_VALUE_LENGTH}}}"

TagKey = Annotated[str, Field(min_length=1, max_length=MAX_KEY_LENGTH, pattern=r"^[^=\x00-\x1f]*$")]
TagValue = Annotated[str, Field(max_length=MAX_VALUE_LENGTH, pattern=r"^[^\x00-\x1f]*$")]
Tags = Annotated[dict[TagKey, TagValue], Field(max_length=MAX_TAGS)]
# `key=value`, or a key alone for any value.
TagFilter = Annotated[str, Field(pattern=rf"^{_KEY}(={_VALUE})?$")]

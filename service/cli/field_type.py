"""Parsing a flag's text into a JSON value, guided by the JSON Schema of its field."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

Schema = dict[str, Any]

SCALAR_PLACEHOLDERS = {"integer": "N", "number": "X", "string": "TEXT", "boolean": "true|false"}
# Such as `18..25`, `18..` or `..25`.
RANGE = re.compile(r"(?!\.\.$)(?P<min>[^,]*?)\.\.(?P<max>[^,]*)")


class FieldType:
    """The JSON types that a field may have. `definitions` are the `$defs` that its schema may refer to."""

    def __init__(self, schema: Schema, definitions: Schema) -> None:
        self._definitions = definitions
        self._alternatives = self._resolve(schema)
        types = {alternative.get("type") for alternative in self._alternatives}
        self._types = types - {"null"}
        self._is_nullable = "null" in types

    @property
    def is_switch(self) -> bool:
        """Whether its flag may stand alone, to mean true. If it takes any text, the next word is its value."""
        takes_any_text = any(
            one.get("type") == "string" and not {"enum", "const"} & set(one) for one in self._alternatives
        )
        return "boolean" in self._types and not takes_any_text

    @property
    def placeholder(self) -> str:
        """How help shows a value, such as `N` or `KEY=VALUE,...`."""
        if "array" in self._types:
            return self._array_placeholder()
        if "object" in self._types:
            member = self._member("")
            if member._takes_range:
                return "KEY=A,B|KEY=MIN..MAX"
            return f"KEY={member.placeholder}" if member._is_compound else "KEY=VALUE,..."
        return self._scalar_placeholder()

    def parse_all(self, texts: Sequence[str]) -> Any:
        """The value of a flag that may be repeated. Lists and objects are merged; otherwise the last value counts."""
        values = [self.parse(text) for text in texts]
        if all(isinstance(value, list) for value in values):
            return [item for value in values for item in value]
        if all(isinstance(value, dict) for value in values):
            self._refuse_repeated_conditions([key for value in values for key in value])
            return {key: member for value in values for key, member in value.items()}
        return values[-1]

    def parse(self, text: str) -> Any:
        """One value. Bad syntax raises ValueError; whether the value is allowed is left to the field's validation."""
        means_no_limit = text == "all" and self._types == {"integer"}
        if self._is_nullable and (text == "null" or means_no_limit):
            return None
        if "boolean" in self._types and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if self._takes_range and text.lstrip().startswith("{"):
            return _parse_json(text)
        if self._takes_range and not text.lstrip().startswith(("[", '"')):
            ends = RANGE.fullmatch(text)
            if ends:
                return {end: self._member(end).parse(value) for end, value in ends.groupdict().items() if value}
        if "array" in self._types:
            return _parse_json(text) if text.lstrip().startswith("[") else self._parse_array(text)
        if "object" in self._types:
            return _parse_json(text) if text.lstrip().startswith("{") else self._parse_object(text)
        return self._parse_scalar(text)

    def _refuse_repeated_conditions(self, keys: list[str]) -> None:
        """If the last one counted, `--where age=18.. --where age=..25` would keep too many rows."""
        for key, count in Counter(keys).items():
            if count > 1 and self._member(key)._takes_range:
                raise ValueError(f"{key!r} has {count} conditions. Give it one, as {key}=A,B or {key}=MIN..MAX")

    def _parse_array(self, text: str) -> list[Any]:
        """`a,b,c` is three items, unless the items are lists or objects themselves: then it is one."""
        item = self._item()
        item_texts = [text] if item._is_compound else text.split(",")
        tuple_items = self._alternative("array").get("prefixItems")
        if tuple_items and len(item_texts) != len(tuple_items):
            raise self._syntax_error()
        return [item.parse(item_text) for item_text in item_texts]

    def _parse_object(self, text: str) -> dict[str, Any]:
        """In `a=1,2,b=3`, a word without `=` continues the value before it."""
        members: dict[str, list[str]] = {}
        for word in text.split(","):
            if "=" in word:
                key, _, word = word.partition("=")
            elif not members:
                raise self._syntax_error()
            members.setdefault(key, []).append(word)
        return {key: self._member(key).parse(",".join(words)) for key, words in members.items()}

    def _parse_scalar(self, text: str) -> Any:
        try:
            value = json.loads(text)
        except ValueError:
            return "\t" if text == r"\t" else text
        if isinstance(value, str):
            return value
        is_number = type(value) in (int, float) and self._types != {"string"}
        # Where text is allowed too, a label such as 1.50 or 1e3 must stay as it was written.
        would_change_label = "string" in self._types and str(value) != text
        return value if is_number and not would_change_label else text

    def _syntax_error(self) -> ValueError:
        return ValueError(f"Write it as {self.placeholder}, or as JSON")

    def _array_placeholder(self) -> str:
        if "prefixItems" in self._alternative("array"):
            return "A,B"
        item = self._item()
        if item._is_compound:
            return item.placeholder
        has_choices = "|" in item.placeholder
        return "NAME,..." if has_choices else f"{item.placeholder},..."

    def _scalar_placeholder(self) -> str:
        open_types = {alternative.get("type") for alternative in self._alternatives if "enum" not in alternative}
        open_types.discard("null")
        if len(open_types) > 1:
            return "VALUE"
        choices = [SCALAR_PLACEHOLDERS.get(str(name), "VALUE") for name in open_types]
        for alternative in self._alternatives:
            choices.extend(str(value) for value in alternative.get("enum", []))
        return "|".join(choices)

    @property
    def _is_compound(self) -> bool:
        return bool(self._types & {"array", "object"})

    @property
    def _takes_range(self) -> bool:
        return any(set(one.get("properties", ())) == {"min", "max"} for one in self._alternatives)

    def _item(self) -> "FieldType":
        """The type of the array's items."""
        array = self._alternative("array")
        return FieldType(array.get("items") or {"anyOf": array.get("prefixItems", [])}, self._definitions)

    def _member(self, key: str) -> "FieldType":
        """The type of the object's value under that key."""
        parent = self._alternative("object")
        schema = parent.get("properties", {}).get(key) or parent.get("additionalProperties")
        return FieldType(schema if isinstance(schema, dict) else {}, self._definitions)

    def _alternative(self, json_type: str) -> Schema:
        return next(alternative for alternative in self._alternatives if alternative.get("type") == json_type)

    def _resolve(self, schema: Schema) -> list[Schema]:
        """The schema as a flat list of alternatives, with no `$ref` or `anyOf` at their top."""
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return self._resolve(self._definitions[name])
        if "anyOf" in schema:
            return [alternative for member in schema["anyOf"] for alternative in self._resolve(member)]
        return [schema]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"This starts like JSON, but is not valid: {error}") from None

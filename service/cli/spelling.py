"""From a flag's words to a JSON value, led by the field's JSON Schema."""

import json
from collections.abc import Sequence
from typing import Any

Schema = dict[str, Any]


class Shape:
    """The types that a field may have."""

    def __init__(self, schema: Schema, definitions: Schema) -> None:
        self._definitions = definitions
        self._options = self._flattened(schema)
        self.types = {option.get("type") for option in self._options} - {"null"}
        self.nullable = any(option.get("type") == "null" for option in self._options)

    @property
    def item(self) -> "Shape":
        array = self._option("array")
        return Shape(array.get("items") or {"anyOf": array.get("prefixItems", [])}, self._definitions)

    def member(self, key: str) -> "Shape":
        parent = self._option("object")
        found = parent.get("properties", {}).get(key) or parent.get("additionalProperties")
        return Shape(found if isinstance(found, dict) else {}, self._definitions)

    @property
    def placeholder(self) -> str:
        """How help shows a value."""
        if "array" in self.types:
            inner = self.item.placeholder
            if "prefixItems" in self._option("array"):
                return "A,B"
            return inner if self.item.is_compound else f"{'NAME' if '|' in inner else inner},..."
        if "object" in self.types:
            return f"KEY={self.member('').placeholder}" if self.member("").is_compound else "KEY=VALUE,..."
        words = [str(word) for option in self._options for word in option.get("enum", [])]
        free = {option.get("type") for option in self._options if "enum" not in option} - {"null"}
        names = {"integer": "N", "number": "X", "string": "TEXT", "boolean": "true|false"}
        return "VALUE" if len(free) > 1 else "|".join([*(names.get(str(kind), "VALUE") for kind in free), *words])

    @property
    def is_compound(self) -> bool:
        return bool(self.types & {"array", "object"})

    def read_all(self, texts: Sequence[str]) -> Any:
        """A repeated flag adds to its list or object. Of any other, the last counts."""
        values = [self.read(text) for text in texts]
        if all(isinstance(value, list) for value in values):
            return [item for value in values for item in value]
        if all(isinstance(value, dict) for value in values):
            return {key: member for value in values for key, member in value.items()}
        return values[-1]

    def read(self, text: str) -> Any:
        """Raises ValueError for what is no spelling. Whether the value is allowed is left to the field."""
        if self.nullable and (text == "null" or (text == "all" and self.types == {"integer"})):
            return None
        if "boolean" in self.types and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if "array" in self.types:
            if text.lstrip().startswith("["):
                return _json(text)
            return self._array(text)
        if "object" in self.types:
            return _json(text) if text.lstrip().startswith("{") else self._object(text)
        return self._scalar(text)

    def _array(self, text: str) -> list[Any]:
        parts, fixed = [text] if self.item.is_compound else text.split(","), self._option("array").get("prefixItems")
        if fixed and len(parts) != len(fixed):
            raise self._misspelled()
        return [self.item.read(part) for part in parts]

    def _object(self, text: str) -> dict[str, Any]:
        """In `a=1,2,b=3`, a word without `=` continues the value before it."""
        members: dict[str, list[str]] = {}
        for word in text.split(","):
            if "=" in word:
                key, _, word = word.partition("=")
            elif not members:
                raise self._misspelled()
            members.setdefault(key, []).append(word)
        return {key: self.member(key).read(",".join(words)) for key, words in members.items()}

    def _scalar(self, text: str) -> Any:
        try:
            value = json.loads(text)
        except ValueError:
            return "\t" if text == r"\t" else text
        is_number = type(value) in (int, float) and self.types != {"string"}
        # Where text is allowed too, a label such as 1.50 or 1e3 must not be respelled.
        is_faithful = "string" not in self.types or str(value) == text
        return value if isinstance(value, str) or (is_number and is_faithful) else text

    def _misspelled(self) -> ValueError:
        return ValueError(f"Write it as {self.placeholder}, or as JSON")

    def _option(self, kind: str) -> Schema:
        return next(option for option in self._options if option.get("type") == kind)

    def _flattened(self, schema: Schema) -> list[Schema]:
        if "$ref" in schema:
            return self._flattened(self._definitions[schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema:
            return [option for member in schema["anyOf"] for option in self._flattened(member)]
        return [schema]


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"This starts like JSON, but is not valid: {error}") from None

"""A class's fields as a command's flags."""

import json
import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from explain.errors import InvalidRequest
from service.cli.spelling import Shape

T = TypeVar("T", bound=BaseModel)

SWITCH_VALUE = re.compile(r"true|false|null|[\[{].*|\w+=[^/]*", re.IGNORECASE | re.DOTALL)
NEGATIVE = re.compile(r"-\.?\d")


class Flags(Generic[T]):
    def __init__(self, kind: type[T], title: str, prefix: str = "") -> None:
        schema = kind.model_json_schema()
        self._kind, self._title, self._prefix = kind, title, prefix
        self._fields = {name: field for name, field in schema["properties"].items() if "const" not in field}
        self._shapes = {name: Shape(field, schema.get("$defs", {})) for name, field in self._fields.items()}

    def flag(self, field: str) -> str:
        return f"--{self._prefix}{field}".replace("_", "-")

    def add_to(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group(self._title)
        for name, shape in self._shapes.items():
            flag, is_switch = self.flag(name), "boolean" in shape.types
            group.add_argument(
                flag,
                dest=flag,
                action="append",
                metavar=shape.placeholder,
                help=self._help(name),
                nargs="?" if is_switch else None,
                const="true" if is_switch else None,
            )
            if is_switch:
                group.add_argument(f"--no-{flag[2:]}", dest=flag, action="append_const", const="false", help=SUPPRESS)

    def settled(self, words: Sequence[str]) -> list[str]:
        """So that a bare switch does not take a file's name for its value, and `-999,NA` is not taken for a flag."""
        shapes = {self.flag(name): shape for name, shape in self._shapes.items()}
        settled: list[str] = []
        for word in reversed(words):
            following = settled[-1] if settled else ""
            if word in shapes and "boolean" in shapes[word].types and not SWITCH_VALUE.fullmatch(following):
                word += "=true"
            elif word in shapes and NEGATIVE.match(following):
                word += f"={settled.pop()}"
            settled.append(word)
        return settled[::-1]

    def read(self, options: Namespace) -> T:
        given = {}
        for name, shape in self._shapes.items():
            if texts := getattr(options, self.flag(name)):
                try:
                    given[name] = shape.read_all(texts)
                except ValueError as error:
                    raise InvalidRequest(f"{self.flag(name)}: {error}.") from None
        try:
            return self._kind.model_validate(given)
        except ValidationError as error:
            from service.problems import Invalid

            faults = Invalid.of(error.errors(), given).faults
            raise InvalidRequest(" ".join(self._place(fault.pointer) + fault.detail for fault in faults)) from None

    def _place(self, pointer: str) -> str:
        _, *path = pointer.split("/")
        return f"{' '.join([self.flag(path[0]), *path[1:]])}: " if path else ""

    def _help(self, name: str) -> str:
        text, default = self._fields[name].get("description", ""), self._fields[name].get("default")
        if default not in (None, [], {}):
            text += f" (default: {default if isinstance(default, str) else json.dumps(default)})"
        return str(text).replace("%", "%%")

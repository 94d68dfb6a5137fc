"""YAML files to validated settings, with errors that name the key."""

import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from sorter.core.errors import SorterError
from sorter.core.routes import Route
from sorter.core.section import Section
from sorter.core.settings import Settings

Model = TypeVar("Model", bound=BaseModel)

MAX_FILE_BYTES = 256 * 1024
_MAX_DEPTH = 10
_SECRET = re.compile(r"password|token|://")


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML would settle silently, and keeps names as typed."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise yaml.YAMLError(f"nested more than {_MAX_DEPTH} levels deep")
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError(f"line {self.line + 1}: aliases (*name) are not supported")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            seen.add(str(key.value))
            # A class may well be called "no", "007" or "1.50".
            is_name = key.value in ("class", "name", "gate", "gates", "reject_gate", "grade")
            is_name |= key.value in ("username", "password")
            for one in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if is_name and isinstance(one, yaml.ScalarNode) and not one.tag.endswith(":null"):
                    one.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML reads 017 as octal and 1:30 as ninety; nobody wiring a pin means that."""
        text: str = node.value
        return int(text) if text.lstrip("+-").isdecimal() and len(text) < 20 else text


_StrictLoader.add_constructor("tag:yaml.org,2002:int", _StrictLoader.construct_decimal)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise SorterError(f"{path}: larger than {MAX_FILE_BYTES // 1024} KiB")
        return yaml.load(text, _StrictLoader)
    except OSError as error:
        raise SorterError(f"{path}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError) as error:
        pasted = "\nThat line holds a non-breaking space." if "\xa0" in str(error) else ""
        for mark in (getattr(error, name, None) for name in ("context_mark", "problem_mark")):
            if mark and mark.buffer and _SECRET.search(_line_at(mark)):
                mark.buffer = None  # so that its line is not quoted
        raise SorterError(f"{path}: not valid YAML: {error}{pasted}") from error


def _line_at(mark: Any) -> str:
    return "".join(mark.buffer.splitlines()[mark.line : mark.line + 1])


def validated(model: type[Model], values: Any, origin: object) -> Model:
    """Build a model, or raise one error that lists every bad key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                message = "unknown key"
            lines.append(f"{key.lstrip('.')}: {message}" if key else message)
        raise SorterError(f"{origin}: " + "\n".join(lines)) from error


class _RouteList(Section):
    routes: tuple[Route, ...]


def load_routes(path: Path) -> tuple[Route, ...]:
    return validated(_RouteList, read_yaml(path), path).routes


def load_settings(path: Path | None) -> Settings:
    """The settings in a file, or the defaults when there is none."""
    if path is None:
        return Settings()
    values = read_yaml(path)
    if isinstance(values, dict):
        # A section whose keys are all commented out reads as null.
        values = {
            k: v for k, v in values.items() if v is not None or k not in Settings.model_fields
        }
    return validated(Settings, {} if values is None else values, path)

"""Read `streams.yaml`."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sightlist import names
from sightlist.camera import MAX_STREAMS, Camera, cameras_of
from sightlist.delivery.receiver import MAX_RECEIVERS, Receiver
from sightlist.errors import SettingsError, explain
from sightlist.options import PathLike
from sightlist.video import address

MAX_BYTES = 4_000_000
_MAX_VALUES = 1_000_000
_MAX_DEPTH = 20
_NULL = "tag:yaml.org,2002:null"
_NEEDS_QUOTES = "a value with special characters, such as * ! & @ ` or \\, needs 'single quotes'"
_CUT_SHORT = "a value is empty or cut short. One with # or a comma needs 'single quotes'"

_Place = tuple[str | int, ...]


class Site(BaseModel):
    """What `streams.yaml` holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    streams: list[Camera] = Field(default=[], max_length=MAX_STREAMS)
    receivers: list[Receiver] = Field(default=[], max_length=MAX_RECEIVERS)


_SECTIONS: dict[object, type[BaseModel]] = {None: Site, "streams": Camera, "receivers": Receiver}
_KEYS = {key for model in _SECTIONS.values() for key in model.model_fields}


def load_config(path: PathLike) -> Site:
    """Relative paths in the file start from its folder."""
    reader = _Reader(Path(path))
    try:
        site = Site.model_validate(reader.read())
    except ValidationError as error:
        raise reader.describe(error) from None
    if not site.streams and "streams" not in site.model_fields_set:
        raise SettingsError(f"{path}: 'streams' is missing or empty. For none, write `streams: []`")

    reader.require_unique_names("streams", [camera.name for camera in site.streams])
    reader.require_unique_names("receivers", [receiver.name for receiver in site.receivers])

    def beside(name: PathLike) -> Path:
        return Path(path).parent / os.path.expanduser(name)  # noqa: PTH111

    sections = {
        "streams": [
            c.model_copy(update={"url": str(beside(c.url))}) if address.is_file(c.url) else c
            for c in site.streams
        ],
        "receivers": [
            r.model_copy(update={"ca_file": beside(r.ca_file)}) if r.ca_file else r
            for r in site.receivers
        ],
    }
    # `model_fields_set` keeps saying which sections the file has.
    return site.model_copy(update={key: sections[key] for key in site.model_fields_set})


def merge_site(
    sources: Iterable[Camera | PathLike], receivers: Iterable[Receiver], saved: Site
) -> Site:
    """Add `sources` and `receivers` to the `saved` ones, and give each stream a unique name."""
    receivers = [*receivers, *saved.receivers]
    for name, count in Counter(receiver.name for receiver in receivers).items():
        if count > 1:
            raise SettingsError(f"{count} receivers are named '{name}'. Each needs its own name.")
    return Site(streams=cameras_of([*sources, *saved.streams]), receivers=receivers)


def _problem(text: str) -> str:
    """The parser's complaint, unless it quotes what may be part of a password."""
    if "'\\t'" in text:
        return "indent with spaces, not tabs"
    return (
        _NEEDS_QUOTES if re.search("alias|tag|anchor|character|, but found '[^<]", text) else text
    )


class _Reader:
    """Keeps every value as typed, so that a password `0123` or a name `no` stays what it is."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[_Place, int] = {}

    def read(self) -> Any:
        try:
            with self._path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise self._error(f"larger than {MAX_BYTES:,} bytes")
            self._loader = yaml.SafeLoader(content)
            root = self._loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise self._error("expected `streams:`, then a list of cameras with name and url")
            return self._value(root, ())
        except OSError as error:
            raise self._error(error.strerror or "cannot be read") from None
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, password and all
            line = error.problem_mark.line + 1 if error.problem_mark else None
            problem = _problem(error.problem or "")
            if content.lstrip().startswith(b"```"):
                problem = "remove the Markdown code fence (```) from the first and last line"
            elif "\u00a0".encode() in content:
                problem += ". The file has non-breaking spaces; YAML needs ordinary ones"
            raise self._error(f"not valid YAML: {problem}", line) from None
        except yaml.YAMLError:
            raise self._error("not a text file; save it as UTF-8") from None
        except (OverflowError, ValueError):  # an escape that is no character
            raise self._error(_NEEDS_QUOTES) from None
        except RecursionError:
            raise self._error(f"nested more than {_MAX_DEPTH} levels deep") from None

    def describe(self, error: ValidationError) -> SettingsError:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        problem = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        place = problem["loc"]
        key = next(part for part in reversed(place) if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            known = _SECTIONS[place[0] if len(place) > 1 else None].model_fields
            hint = names.suggestion(key, known) or f" The keys here are: {', '.join(known)}."
            if key.startswith(("password_", "secret_")):
                key, hint = key.partition("_")[0] + " ...", " Put a colon after the key."
            elif ":" in key:  # what follows is a value, and may be a password
                key, hint = key.partition(":")[0] + ":...", " Put a space after the colon."
            message = f"unknown key '{key}'.{hint}"
        elif problem["type"] == "missing" and place[-1] == key:
            message = f"'{key}' is missing"
        elif problem["type"] == "model_type":
            message = f"each {key[:-1]} needs its keys, as in `- url: ...`"
        elif key in ("zones", "ignore") and problem["type"] in ("tuple_type", "list_type"):
            message = f"{key} is a list of zones, each a list of points: [[[0, 0], [0.5, 1]]]"
        elif len(place) == 2:
            message = explain(problem)
        else:
            message = f"{key}: {explain(problem)}"
        while place not in self._lines:
            place = place[:-1]
        return self._error(message, self._lines[place])

    def require_unique_names(self, section: str, given: list[str | None]) -> None:
        first: dict[str, int] = {}
        for index, name in enumerate(given):
            line = self._lines[section, index]
            if name and (other := first.setdefault(name.casefold(), index)) != index:
                place = f"line {self._lines[section, other]}"
                raise self._error(f"the name '{name}' is already used in {place}", line)

    def _value(self, node: yaml.Node, place: _Place) -> Any:
        line = self._lines.setdefault(place, node.start_mark.line + 1)
        if len(self._lines) > _MAX_VALUES or len(place) > _MAX_DEPTH:
            raise self._error(f"over {_MAX_VALUES:,} values or {_MAX_DEPTH} levels", line)
        if node.tag not in yaml.SafeLoader.yaml_constructors:
            raise self._error(_NEEDS_QUOTES, line)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, i)) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        login = re.match(r"\w+://.*@", node.value) if place[-1] == "url" else None
        split = login.end() if login else 0
        head = self._expand(node.value[:split], line, lambda text: quote(text, safe=""))
        return head + self._expand(node.value[split:], line, str)

    def _mapping(self, node: yaml.MappingNode, place: _Place) -> dict[str, Any]:
        own = {id(key) for key, _ in node.value}
        self._loader.flatten_mapping(node)  # `<<: *other`, whose keys come first
        values, seen = dict[str, Any](), set()
        for key_node, value in node.value:
            key = re.sub(r"[- ]", "_", str(key_node.value).lower())
            line = self._lines[(*place, key)] = key_node.start_mark.line + 1
            if id(key_node) in own:
                if key in seen:
                    raise self._error(f"'{key}' is given twice. Is a `-` missing?", line)
                seen.add(key)
            written = value.end_mark.index > value.start_mark.index
            if value.tag == _NULL and written and not value.value:  # `&word` is an anchor
                raise self._error(_NEEDS_QUOTES, line)
            if value.tag == _NULL and not written:
                if key in ("password", "secret") or (node.flow_style and key not in _KEYS):
                    raise self._error(_CUT_SHORT, line)
                if key not in _KEYS:
                    values[key] = None
            elif value.tag != _NULL or key in ("name", "username", "password", "secret"):
                values[key] = self._value(value, (*place, key))
        return values

    def _expand(self, text: str, line: int, escape: Callable[[str], str]) -> str:
        def lookup(match: re.Match[str]) -> str:
            if not match[1]:
                return "${"
            if match[1] not in os.environ:
                raise self._error(f"the environment variable {match[1]} is not set", line)
            return escape(os.environ[match[1]])

        return re.sub(r"\$\$\{|\$\{(\w+)\}", lookup, text)

    def _error(self, message: str, line: int | None = None) -> SettingsError:
        return SettingsError(f"{self._path}{f', line {line}' if line else ''}: {message}")

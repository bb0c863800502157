"""The flags for a constraint, which `generate` and `check` share, and the JSON form that they come to."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from ...errors import InvalidRequest
from ...utils.columns import ANY_COLUMN, Column
from ...utils.fields import parse_json
from ...utils.files import read_text
from ...utils.word_lists import clause, read_entries, read_word_list


def _rule(help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Constraints", **more)


def constraint_of(
    include: Annotated[
        list[str] | None, _rule("A word or phrase to use; a|b for either.", "--include", "-i")
    ] = None,
    exclude: Annotated[list[str] | None, _rule("A word or phrase to avoid.", "--exclude", "-x")] = None,
    include_file: Annotated[list[Path] | None, _rule("A list of what to --include.")] = None,
    exclude_file: Annotated[list[Path] | None, _rule("A list of what to --exclude.")] = None,
    ordered: Annotated[bool | None, _rule("Use the keywords in the order given.", "--ordered")] = None,
    inflect: Annotated[
        bool | None, _rule("Any inflection counts: drive, drove, driving.", "--inflect")
    ] = None,
    case: Annotated[Literal["auto", "exact", "any"] | None, _rule("How capitals are compared.")] = None,
    words: Annotated[str | None, _rule("9, 8-14, 8- or -14.", metavar="RANGE")] = None,
    sentences: Annotated[
        str | None, _rule("The text also ends at a sentence's end.", metavar="RANGE")
    ] = None,
    characters: Annotated[str | None, _rule("The leading space counts.", metavar="RANGE")] = None,
    starts_with: Annotated[str | None, _rule("The completion begins with this text.")] = None,
    ends_with: Annotated[str | None, _rule("The completion ends with this text.")] = None,
    regex: Annotated[str | None, _rule("The whole completion, with its leading space, matches.")] = None,
    choice: Annotated[list[str] | None, _rule("Repeat it: the completion is one of them.")] = None,
    choice_file: Annotated[list[Path] | None, _rule("A list of options for --choice.")] = None,
    json_schema: Annotated[
        str | None, _rule("The completion is JSON that is valid under it.", metavar="JSON|FILE")
    ] = None,
    sequence: Annotated[
        list[str] | None,
        _rule("A template: a JSON list of texts and constraints, or one of them each time.", metavar="JSON"),
    ] = None,
    vocabulary: Annotated[
        list[str] | None, _rule("The only words allowed, between spaces or commas.", metavar="WORDS")
    ] = None,
    vocabulary_file: Annotated[list[Path] | None, _rule("A list of words for --vocabulary.")] = None,
    column: Annotated[
        str | None, _rule("The column to read, where lists are tables.", metavar="NAME")
    ] = None,
    any_of: Annotated[list[str] | None, _rule("Repeat it: one of them must hold.", metavar="JSON")] = None,
    not_: Annotated[str | None, _rule("A constraint that must not hold.", "--not", metavar="JSON")] = None,
    constraints: Annotated[str | None, _rule("As in POST /generate.", metavar="JSON")] = None,
) -> dict[str, Any]:
    flags, chosen = locals(), Column(column)
    from ...evaluation.request_files import RANGES, range_in

    if column and not (include_file or exclude_file or choice_file or vocabulary_file):
        raise InvalidRequest("applies only with a list's file, such as --exclude-file", "--column")
    rule = {name: flags[name] for name in ("ordered", "inflect", "case", "starts_with", "ends_with", "regex")}
    for name, entries, files in (("include", include, include_file), ("exclude", exclude, exclude_file)):
        listed = [entry for path in files or [] for entry in word_list(path, chosen)]
        rule[name] = [*map(clause, entries or []), *listed] or None
    allowed = [word for text in vocabulary or [] for word in re.findall(r"[^\s,;]+", text) or [text]]
    for name, entries, files in (("choice", choice, choice_file), ("vocabulary", allowed, vocabulary_file)):
        listed = [entry for path in files or [] for entry in read_word_list(path, chosen)]
        rule[name] = list(dict.fromkeys([*(entries or []), *listed])) or None
    rule |= {name: range_in(flags[name], f"--{name}") for name in RANGES if flags[name] is not None}
    rule["json_schema"] = None if json_schema is None else _schema(json_schema)
    rule["sequence"] = None if sequence is None else [it for text in sequence for it in _pieces(text)]
    rule["any_of"] = [parse_json(text, "--any-of") for text in any_of or []] or None
    rule["not"] = None if not_ is None else parse_json(not_, "--not")
    base = {} if constraints is None else parse_json(constraints, "--constraints")
    return merged(base, {name: value for name, value in rule.items() if value is not None})


def with_constraint_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the flags of `constraint_of` in the place of a command's parameter `constraints`."""
    flags, own = inspect.signature(constraint_of).parameters, inspect.signature(command).parameters

    @wraps(command)
    def flagged(**given: Any) -> None:
        constraints = constraint_of(**{name: given.pop(name) for name in flags})
        command(constraints=constraints, **given)

    spliced = [it for name in own for it in (flags.values() if name == "constraints" else [own[name]])]
    flagged.__dict__["__signature__"] = inspect.Signature(spliced)
    flagged.__annotations__ = {it.name: it.annotation for it in spliced}
    return flagged


def word_list(path: Path, column: Column = ANY_COLUMN) -> list[str | list[str]]:
    """Editors curl apostrophes unasked, so that is undone."""
    entries = [[word.replace("’", "'") for word in entry] for entry in read_entries(path, column)]
    return [entry if len(entry) > 1 else entry[0] for entry in entries]


def merged(base: object, flags: dict[str, Any]) -> dict[str, Any]:
    """A JSON constraint with the flags: lists are joined, and anything else may be given only once."""
    if not isinstance(base, dict):
        raise InvalidRequest("must be a JSON object", "--constraints")
    result = dict(base)
    for name, value in flags.items():
        if name in result and not isinstance(value, list):
            raise InvalidRequest("is given both in JSON and by its own flag", f"constraints.{name}")
        if name in result and not isinstance(result[name], list):
            raise InvalidRequest("must be a list, for a flag to add to it", f"constraints.{name}")
        result[name] = result[name] + value if name in result else value
    return result


def _schema(text: str) -> object:
    if text.lstrip().startswith("{") or text.strip() in ("", "true", "false"):
        return parse_json(text, "--json-schema")
    return parse_json(read_text(Path(text)), text)


def _pieces(text: str) -> list[object]:
    """A text such as `{name}` or `[1]` is a literal piece, and no faulty JSON."""
    if not re.match(r'\s*(\[\s*["{\]]|\{\s*["}])', text):
        return [text]
    value = parse_json(text, "--sequence")
    return value if isinstance(value, list) else [value]

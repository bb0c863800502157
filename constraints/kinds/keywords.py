"""What `include` and `exclude` share: their entries, and the edges of a word."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...errors import InvalidRequest
from ...utils.fields import Fields, check_text
from ...utils.schemas import PHRASE, Schema, array, either, read_by, ref
from .. import limits
from ..checker import in_category
from ..parse import Scope, read_range
from ..spellings import UNSPACED, PartOfSpeech
from ..tree import Constraint, JsonField, Range

Case = Literal["auto", "exact", "any"]
Entry = str | Sequence[str] | Mapping[str, object]
_INFLECT = "Any inflection counts: drive, drove, driving."
OPTIONS = (JsonField("inflect", None, _INFLECT, bool), JsonField("case", annotation=Case))


@dataclass(frozen=True)
class Keyword(Constraint):
    texts: tuple[str, ...]
    inflect: bool = False
    pos: PartOfSpeech | None = None
    case: Case = "auto"
    whole_word: bool = True
    position: Range | None = None


class KeywordFields(Fields):
    text: Any
    inflect: bool | None = None
    case: Case | None = None
    pos: PartOfSpeech | None = None
    whole_word: bool = True
    count: Any = None
    position: Any = None


def entries_field(name: str, description: str, limit: int, what: str) -> JsonField:
    return JsonField(name, array(ref("Clause")), description, list[Any], (limit, what), _definitions)


def _definitions() -> dict[str, Schema]:
    texts, bounds = (PHRASE, array(PHRASE, minItems=1)), ref("Range")
    meanings = {"inflect": _INFLECT, "position": "The word, from 1, at which a match starts."}
    entry = read_by(KeywordFields, meanings, text=either(*texts), count=bounds, position=bounds)
    return {"Clause": either(*texts, entry)}


def read_entry(value: object, path: str, scope: Scope) -> tuple[dict[str, Any], object]:
    """The options that clauses and bans share, and the unread `count`."""
    inflect, case = scope.options.get("inflect", False), scope.options.get("case", "auto")
    if not isinstance(value, Mapping):
        return {"texts": _texts(value, path), "inflect": inflect, "case": case}, None
    fields = KeywordFields.read(value, path)
    if fields.pos and fields.inflect is False:
        raise InvalidRequest("has no effect when inflect is false", f"{path}.pos")
    position = None if fields.position is None else read_range(fields.position, f"{path}.position", 1)
    if position and position.min == 0:
        raise InvalidRequest("counts words from 1", f"{path}.position")
    return {
        "texts": _texts(fields.text, f"{path}.text"),
        "inflect": (inflect or bool(fields.pos)) if fields.inflect is None else fields.inflect,
        "pos": fields.pos,
        "case": fields.case or case,
        "whole_word": fields.whole_word,
        "position": position,
    }, fields.count


def _texts(value: object, path: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return (_phrase(value, path),)
    if not isinstance(value, list | tuple):
        raise InvalidRequest("must be a word or phrase, a list of them, or an object with 'text'", path)
    if not value:
        raise InvalidRequest("needs at least one word or phrase", path)
    return tuple(_phrase(item, f"{path}[{i}]") for i, item in enumerate(value))


def _phrase(value: object, path: str) -> str:
    text = check_text(value, path).strip()
    if not text:
        raise InvalidRequest("is blank", path)
    limits.check(len(text), limits.PHRASE_CHARACTERS, "characters in a phrase", path)
    return text


def find_all(text: str, form: str) -> Iterator[int]:
    at = -1
    while (at := text.find(form, at + 1)) >= 0:
        yield at


def touches_ban(char: str) -> bool:
    return in_category(char, "LNM") and not UNSPACED.match(char)


def last_base(text: str, end: int) -> str:
    while end and in_category(text[end - 1], "M"):
        end -= 1
    return text[end - 1] if end else ""


def needs_boundaries(form: str) -> tuple[bool, bool]:
    return touches_ban(form[0]), touches_ban(last_base(form, len(form)))

"""The rules that a run uses: the paper's, or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

from ...errors import InvalidRequest
from ...logic import Rule, parse_rules

PAPERS_TAGS = tuple(f"{side}-{kind}" for kind in ("NP", "VP", "PP", "ADJP", "ADVP") for side in "BI")
_USED_BY_DEFAULT = {"chunking": ("C1", "C2", "C3", "C4", "C5"), "nli": ("N1",), "qa": ("R1",)}


@dataclass(frozen=True)
class Rulebook:
    text: str
    use: Sequence[str] = ()  # the named rules that are on; empty for all. One with no name always is.

    @staticmethod
    def of(task: str, text: str | None, use: Sequence[str]) -> "Rulebook":
        if text is None:
            text = (files(__package__ or "") / "rules" / f"{task}.rules").read_text(encoding="utf-8")
            use = use or _USED_BY_DEFAULT[task]
        return Rulebook(text, tuple(use))

    def rules(self, scale: float) -> list[Rule]:
        """With each ρ multiplied by `scale`."""
        if not (rules := parse_rules(self.text)):
            raise InvalidRequest("holds no rule", "rules")
        named = [rule.name for rule in rules if rule.name.isidentifier()]
        for name in set(self.use) - set(named):
            raise InvalidRequest(
                f"no rule is named {name[:40]!r}; the names are {', '.join(named) or 'none'}", "use"
            )
        off = set(named) - set(self.use or named)
        return [replace(rule, rho=0 if rule.name in off else rule.rho * scale) for rule in rules]

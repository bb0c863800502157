"""A supervised model's keyword template: text that the language model alone reads, before the prompt."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..constraints.kinds.include import Clause
from ..constraints.tree import Constraint, conjuncts
from ..errors import InvalidRequest

if TYPE_CHECKING:  # a template is checked before torch is loaded
    from .language_model import LoadedModel

SLOT = "{keywords}"
DEFAULT_TEMPLATE = " {keywords}\n"


def check_template(template: str) -> str:
    if SLOT not in template:
        raise InvalidRequest(f"must hold {SLOT}, where the keywords go", "template")
    return template


def fill(template: str, keywords: Iterable[str]) -> str:
    return template.replace(SLOT, " ".join(keywords))


def keywords_of(constraint: Constraint) -> list[str]:
    """The first alternative of each clause that must be met."""
    clauses = (part for part in conjuncts(constraint) if isinstance(part, Clause))
    return [clause.texts[0] for clause in clauses if clause.count.min]


@dataclass(frozen=True)
class Template:
    text: str
    lm: "LoadedModel"

    def before(self, prompt: list[int], keywords: Iterable[str]) -> list[int]:
        """The start token, the filled template and the rest of `prompt`, as fine-tuning laid them out."""
        rest = prompt[1:] if prompt[0] == self.lm.start else prompt
        return [self.lm.start, *self.lm.tokenize(fill(self.text, keywords)), *rest]

"""A loaded model: a language model with all that steers it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..hmm.base import Hmm
from ..lm.language_model import LanguageModel
from ..lm.template import Template
from .search.reranking import Reranker


@dataclass(frozen=True)
class Model:
    name: str
    lm: LanguageModel
    hmm: Hmm
    defaults: Mapping[str, Any] = field(default_factory=dict)
    template: Template | None = None
    reranker: Reranker | None = None

"""IFEval's strict check of a reply. It uses nothing from `constraints/`.

It follows the published definitions, less two models that they download: rules split sentences and words
in place of NLTK's Punkt, and a reply in one case is not also tested for being English.
"""

import re
from collections.abc import Mapping
from typing import Any

ANSWERS = ("My answer is yes.", "My answer is no.", "My answer is maybe.")
_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}
_ABBREVIATION = re.compile(r"\b(Mrs?|Ms|Dr|Prof|St|Jr|Inc|vs|[A-Z]|(\w\.)+\w)\.(?=\s)")


def follows(reply: str, instruction: str, given: Mapping[str, Any]) -> bool:
    """`given` is the instruction's `kwargs`. A blank reply follows nothing."""
    return bool(reply.strip() and _follows(reply, instruction.partition(":")[2], given))


def _follows(reply: str, name: str, given: Mapping[str, Any]) -> object:
    lower = reply.lower()

    def compares(count: int, bound: str, relation: str = "relation") -> bool:
        return count < given[bound] if given[relation] == "less than" else count >= given[bound]

    match name:
        case "existence":
            return all(word.lower() in lower for word in given["keywords"])
        case "forbidden_words":
            return not any(re.search(rf"\b{re.escape(w.lower())}\b", lower) for w in given["forbidden_words"])
        case "frequency":
            return compares(lower.count(given["keyword"].strip().lower()), "frequency")
        case "letter_frequency":
            return compares(lower.count(given["letter"].lower()), "let_frequency", "let_relation")
        case "number_words":
            return compares(len(re.findall(r"\w+", reply)), "num_words")
        case "number_sentences":
            pieces = re.split(r"""[.?!]["')\]”’]*\s""", _ABBREVIATION.sub("x", reply))
            return compares(sum(bool(piece.strip()) for piece in pieces), "num_sentences")
        case "number_paragraphs":
            filled = [bool(piece.strip()) for piece in reply.split("***")]
            return all(filled[1:-1]) and sum(filled) == given["num_paragraphs"]
        case "nth_paragraph_first_word":
            pieces, nth = lower.split("\n\n"), given["nth_paragraph"]
            if not nth <= sum(bool(piece.strip()) for piece in pieces) == given["num_paragraphs"]:
                return False
            first = re.findall(r"""^\s*'*"*([^\s.,?!'"]*)""", pieces[nth - 1])
            return first == [given["first_word"].lower()]
        case "number_placeholders":
            return len(re.findall(r"\[[^\]\n]*\]", reply)) >= given["num_placeholders"]
        case "postscript":
            marker = given["postscript_marker"].strip()
            return re.search(_POSTSCRIPTS.get(marker) or re.escape(marker.lower()), lower)
        case "number_bullet_lists":
            return len(re.findall(r"(?m)^[^\S\n]*(?:-|\*[^*])", reply)) == given["num_bullets"]
        case "constrained_response":
            return any(answer in reply for answer in ANSWERS)
        case "number_highlighted_sections":
            spans = (re.findall(rf"{mark}([^*\n]*){mark}", reply) for mark in (r"\*", r"\*\*"))
            return sum(bool(span.strip()) for found in spans for span in found) >= given["num_highlights"]
        case "multiple_sections":
            heading = re.escape(given["section_spliter"].strip()) + r"\s?\d"
            return len(re.findall(heading, reply)) >= given["num_sections"]
        case "title":
            return any(title.lstrip("<").rstrip(">").strip() for title in re.findall("<<(.+)>>", reply))
        case "repeat_prompt":
            return lower.lstrip().startswith(given["prompt_to_repeat"].strip().lower())
        case "end_checker":
            return lower.strip().strip('"').endswith(given["end_phrase"].strip().lower())
        case "quotation":
            return re.fullmatch(r'(?s)".*"', reply.strip())
        case "capital_word_frequency":
            capitals = sum(word.isupper() for word in re.findall(r"\w+(?:[-.]\w+)*", reply))
            return compares(capitals, "capital_frequency", "capital_relation")
        case "english_capital":
            return reply.isupper()
        case "english_lowercase":
            return reply.islower()
        case "no_comma":
            return "," not in reply
    raise ValueError(f"there is no check for the instruction {name!r}")

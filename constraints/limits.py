"""What makes a constraint `too_complex`. Each limit counts work, so every machine gives the same answer."""

from ..errors import TooComplex

CLAUSES = 100  # parts other than bans, in the whole constraint
BANS = 20_000
PHRASE_CHARACTERS = 200
SUFFIX_CHARACTERS = 1_000
KEYWORD_CHARACTERS = 200_000  # of all alternatives and bans together
OPTIONS = 20_000
VOCABULARY = 20_000
LIST_CHARACTERS = 500_000  # of all options, or of a vocabulary
PIECES = 200
TEMPLATE_CHARACTERS = 10_000  # of a sequence's literal pieces
NESTING = 8
REGEX_CHARACTERS = 20_000
UNICODE_CLASSES = 20  # different ones in a regex
REGEX_NESTING = 50
REGEX_SIZE = 20_000  # characters matched, with counted repeats written out
AUTOMATON_STEPS = 800_000  # transitions worked out one by one
AUTOMATON_CELLS = 8_000_000  # states × columns of any one table
SPLITTING_WORK = 10_000_000  # characters that the checker reads to find a sequence's pieces
SEARCH_WORK = 150_000_000  # table entries read in the search for a first completion


def check(amount: int, limit: int, what: str, path: str | None = None) -> None:
    if amount > limit:
        raise TooComplex(f"passes the limit of {limit:,} {what}", path)

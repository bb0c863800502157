"""Seeded random constraints and texts, over so few characters that they often meet."""

from foreword.constraints.checker import is_word

PLAIN = ["a", "b", "ab", "ba", "a b", "bb", "A", "a.", "s"]
AWKWARD = [*PLAIN, "é", "e\u0301", "京", "🎉", "a'b", "a’s", "ß", "1", "'s", "ệ", "a-b", "-a", "b-", "--"]
PLAIN_CHARS = ["a", "a", "b", "b", " ", " ", ".", "A", "'", "s"]
AWKWARD_CHARS = [
    *PLAIN_CHARS * 2,
    *"éÉe\u0301\u0323\u0302京が🎉’ß1\n\u00a0!)S≠-\u2010\u2011",
    "Mr.",
    "e.g.",
    "U.S.",
    "a.m.",
]
HYPHENATED = [
    "a",
    "a b",
    "a-b",
    "a\u2011a",
    "b - a-b",
    "-",
    "--",
    "-a",
    "a-",
    "- a",
    "a -",
    "- -",
    "-a b\u2010",
]
HYPHENATED_CHARS = [*"aabb--\n\u2010\u2011."]
SENTENCE_PIECES = [
    *"    ....\n\r!)\"'’aApmMUxé京8\u0301-",
    *["U.S.", "U.S. ", "a.m.", "a.m. ", "P.M. ", "a.", "m.", "U.", "8.", "Mr.", "St.", "e.g.", "i.e.", "it"],
    *["Monday", "Mon", "day", "Thursday", "Th", "Then", "S", "Sunday", "We", "It"],
]
REGEXES = [
    r"[ab ]*",
    r"(ab|b)+\.?",
    r".*a",
    r" ?a\b.*",
    r"(?i)a{2,3}.*",
    r"[^b]*$",
    r"\W*\w{1,2}",
    r"(?s).{3,}",
]


def random_range(rng, low=0, high=3):
    a, b = sorted(rng.randint(low, high) for _ in range(2))
    return rng.choice([{"min": a}, {"max": b}, {"min": a, "max": b}])


def random_entry(rng, words, ban):
    text = rng.choice(words) if rng.random() < 0.7 else rng.sample(words, 2)
    if rng.random() < 0.6:
        return text
    options = {
        "case": rng.choice(["auto", "exact", "any"]),
        "whole_word": rng.random() < 0.5,
        "position": random_range(rng, 1),
        "count": None if ban else random_range(rng, 0, 2),
    }
    return {"text": text} | {name: value for name, value in options.items() if rng.random() < 0.4}


def random_constraint(rng, words=PLAIN, depth=0):
    makers = {
        "include": (0.7, lambda: [random_entry(rng, words, False) for _ in range(rng.randint(1, 2))]),
        "ordered": (0.25, lambda: True),
        "exclude": (0.4, lambda: [random_entry(rng, words, True) for _ in range(rng.randint(1, 3))]),
        "words": (0.15, lambda: random_range(rng)),
        "sentences": (0.1, lambda: random_range(rng, 0, 2)),
        "characters": (0.1, lambda: random_range(rng, 0, 8)),
        "ends_with": (0.1, lambda: rng.choice(words) + rng.choice(["", ".", "a"])),
        "regex": (0.1, lambda: rng.choice(REGEXES)),
        "starts_with": (0.08, lambda: rng.choice(words)),
        "choice": (0.08, lambda: [rng.choice(words) + rng.choice(["", " a", "b", "."]) for _ in range(6)]),
        "vocabulary": (0.1, lambda: rng.sample([*filter(is_word, words)], 3)),
        "case": (0.05, lambda: rng.choice(["exact", "any"])),
        "sequence": (0.15 * (depth < 1), lambda: random_pieces(rng, words)),
        "any_of": (0.12 * (depth < 1), lambda: [random_constraint(rng, words, depth + 1) for _ in range(2)]),
        "not": (0.12 * (depth < 1), lambda: random_constraint(rng, words, depth + 1)),
    }
    return {name: make() for name, (chance, make) in makers.items() if rng.random() < chance}


def random_pieces(rng, words):
    def hole():
        fields = list(random_constraint(rng, words, 1).items())
        return dict(rng.sample(fields, min(len(fields), rng.randint(1, 2))))

    literals = [*words[:2], " ", " ", ".", "\n", ""]
    return [hole() if rng.random() < 0.6 else rng.choice(literals) for _ in range(rng.randint(1, 3))]


def random_text(rng, pieces, longest):
    return "".join(rng.choices(pieces, k=rng.randint(0, longest)))

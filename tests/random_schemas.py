"""Random JSON Schemas over a few names and values, so that their keywords often meet."""

NAMES = ["a", "b", "ab", 'é"']
VALUES = [None, True, False, 0, 1, 1.0, -2, 2.5, "", "a", "ab", "\n", [], [1], {}, {"a": 1}]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
BOUNDS = [-10, -1.5, -1, 0, 0.25, 1, 2, 9.99, 10, 100]
PATTERNS = ["^a", "b$", "^[a-c]*$", r"^\w+$", r"\d", r"^\S+$", "^.?$", r"^[^\d]\W", '["\\\\]']


def random_schema(rng, depth=3):
    if rng.random() < 0.08:
        return rng.random() < 0.7

    def inner():
        return random_schema(rng, depth - 1)

    def several():
        return [inner() for _ in range(rng.randint(1, 3))]

    def some(items):
        return rng.sample(items, rng.randint(1, 3))

    def size():
        return rng.randint(0, 3)

    plain = {
        "type": lambda: rng.choice([rng.choice(TYPES), some(TYPES)]),
        "enum": lambda: some(VALUES),
        "required": lambda: some(NAMES)[:2],
        "multipleOf": lambda: rng.choice([2, 3, 10, 0.5]),
        "pattern": lambda: rng.choice(PATTERNS),
        "uniqueItems": lambda: True,
        "dependentRequired": lambda: {rng.choice(NAMES): some(NAMES)},
    }
    for side in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
        plain[side] = lambda: rng.choice(BOUNDS)
    for counted in ("Length", "Items", "Properties", "Contains"):
        plain |= {f"min{counted}": size, f"max{counted}": size}
    nested = dict.fromkeys(["items", "contains", "additionalProperties", "propertyNames"], inner)
    nested |= dict.fromkeys(["not", "if", "then", "else"], inner)
    nested |= dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], several)
    nested["properties"] = nested["dependentSchemas"] = lambda: {name: inner() for name in some(NAMES)}
    nested["patternProperties"] = lambda: {pattern: inner() for pattern in some(PATTERNS)[:2]}
    keywords = rng.sample(sorted(plain), rng.randint(0, 3))
    keywords += rng.sample(sorted(nested), rng.randint(0, 3) if depth else 0)
    keywords += ["then", "else"] * ("if" in keywords)
    return {keyword: (plain | nested)[keyword]() for keyword in keywords}

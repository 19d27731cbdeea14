"""Random schemas, edits to them, and values that come near to fitting them."""

import copy

NAMES = ["a", "b", "c", "x1"]
STRINGS = ["", "a", "b", "ab", "abc", "x1", "2026-01-02", "someone@example.com"]
NUMBERS = [-1, 0, 1, 1.0, 2, 3, 4, 6, 0.5, 1.5, 2.5, 100]
SCALARS = [None, True, False, *STRINGS, *NUMBERS]
TYPES = ["null", "boolean", "string", "integer", "number", "array", "object"]


def some(rng, items, most=3):
    return rng.sample(items, rng.randint(1, most))


def subschemas(rng, depth):
    return [schema(rng, depth) for _ in range(rng.randint(1, 3))]


def member(rng, depth):
    """References stand only below a field or an item, so that no schema is defined as itself."""
    roll = rng.random()
    if roll < 0.2:
        return {"$ref": rng.choice(["#/$defs/one", "#/$defs/two", "#"])}
    return rng.choice([True, False, False]) if roll < 0.3 else schema(rng, depth)


KEYWORDS = {
    "type": lambda rng, depth: some(rng, TYPES),
    "enum": lambda rng, depth: some(rng, ["a", "ab", 1, 2, 0.5, None, True, [1], {"a": 1}, {}], 4),
    "const": lambda rng, depth: rng.choice(["a", "b", 1, None, {"a": "a"}]),
    **dict.fromkeys(
        ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], lambda rng, depth: rng.choice(NUMBERS)
    ),
    "multipleOf": lambda rng, depth: rng.choice([0.5, 1, 2, 3, 1.5]),
    **dict.fromkeys(
        ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains"],
        lambda rng, depth: rng.randint(0, 3),
    ),
    "pattern": lambda rng, depth: rng.choice(["^a", "b$", "1"]),
    "format": lambda rng, depth: rng.choice(["date", "email", "textarea"]),
    "uniqueItems": lambda rng, depth: rng.random() < 0.7,
    "required": lambda rng, depth: some(rng, NAMES, 2),
    "dependentRequired": lambda rng, depth: {rng.choice(NAMES): some(rng, NAMES, 2)},
    "dependentSchemas": lambda rng, depth: {rng.choice(NAMES): schema(rng, depth)},
    "properties": lambda rng, depth: {name: member(rng, depth) for name in some(rng, NAMES)},
    "patternProperties": lambda rng, depth: {p: member(rng, depth) for p in some(rng, ["^a", "^x", "1"], 2)},
    "prefixItems": lambda rng, depth: [member(rng, depth) for _ in range(rng.randint(1, 2))],
    **dict.fromkeys(["items", "contains", "additionalProperties"], member),
    **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], member),
    **dict.fromkeys(["not", "if", "then", "else", "propertyNames"], lambda rng, depth: schema(rng, depth)),
    **dict.fromkeys(["allOf", "anyOf", "oneOf"], subschemas),
}
THEMES = {
    "string": ["minLength", "maxLength", "pattern", "format", "enum", "const"],
    "integer": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "enum"],
    "number": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    "array": ["items", "items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"],
    "object": ["properties"] * 4 + ["required", "additionalProperties"] * 2 + ["patternProperties"],
    None: ["anyOf", "anyOf", "oneOf", "allOf", "if", "then", "else", "not"],
}


def schema(rng, depth):
    kind = rng.choice(list(THEMES)[: 6 if depth > 0 else 3])
    keywords = some(rng, THEMES[kind]) + rng.sample(list(KEYWORDS), depth > 0 and rng.random() < 0.3)
    made = {keyword: KEYWORDS[keyword](rng, depth - 1) for keyword in keywords}
    return {"type": kind, **made} if kind and rng.random() < 0.85 else made


def document(rng):
    root = schema(rng, 2)
    if rng.random() < 0.5:
        root = {"type": "object", "properties": {"a": root, "b": member(rng, 1)}}
    return root | {"$defs": {"one": schema(rng, 1), "two": schema(rng, 1)}} if "$defs" in str(root) else root


def places(node):
    if isinstance(node, dict):
        yield node
        for keyword, value in node.items():
            if keyword in ("properties", "patternProperties", "dependentSchemas", "$defs"):
                value = list(value.values())
            if keyword not in ("enum", "const", "dependentRequired"):
                for child in value if isinstance(value, list) else [value]:
                    yield from places(child)


def edited(rng, original):
    result = copy.deepcopy(original)
    for _ in range(rng.randint(1, 2)):
        place = rng.choice(list(places(result)))
        present = [keyword for keyword in place if keyword in KEYWORDS]
        roll = rng.random()
        if present and roll < 0.35:
            del place[rng.choice(present)]
        else:
            keyword = rng.choice(present if present and roll < 0.75 else list(KEYWORDS))
            old, new = place.get(keyword), KEYWORDS[keyword](rng, 0)
            if keyword in ("anyOf", "oneOf", "allOf") and old:
                new = old + new[:1]
            place[keyword] = old | new if old and keyword in ("properties", "patternProperties") else new
    return (
        {"$defs": {"one": schema(rng, 0), "two": schema(rng, 0)}} | result
        if "$ref" in str(result)
        else result
    )


def value_near(rng, node, root, depth=3):
    if not isinstance(node, dict) or rng.random() < 0.08:
        node = {"type": rng.choice(TYPES)}
    if "$ref" in node:
        target = root if node["$ref"] == "#" else root["$defs"][node["$ref"].rpartition("/")[2]]
        return value_near(rng, target, root, depth)
    for keyword in "anyOf", "oneOf", "allOf":
        if keyword in node and rng.random() < 0.8:
            rest = {key: value for key, value in node.items() if key != keyword}
            return value_near(rng, rest | rng.choice(node[keyword]), root, depth)
    if "const" in node or "enum" in node:
        return rng.choice(node.get("enum") or [node["const"]])
    kind = node.get("type", TYPES)
    kind = rng.choice(kind) if isinstance(kind, list) else kind
    if kind == "array" and depth:
        rules = [*node.get("prefixItems", ()), *[node.get("items")] * 4]
        return [value_near(rng, rule, root, depth - 1) for rule in rules[: rng.randint(0, 4)]]
    if kind == "object" and depth:
        fields, others = node.get("properties", {}), list(node.get("patternProperties", {}).values())
        others.append(node.get("additionalProperties"))
        names = [*node.get("required", ()), *(name for name in [*NAMES, "a1", "z"] if rng.random() < 0.25)]
        return {n: value_near(rng, fields.get(n, rng.choice(others)), root, depth - 1) for n in names}
    return rng.choice({"string": STRINGS, "integer": NUMBERS, "number": NUMBERS}.get(kind, SCALARS))

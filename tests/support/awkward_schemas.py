"""Schemas that the registry accepts and other software trips on, each with a value that fits."""

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 7))
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"


def field(schema, value, draft=None, **root):
    declared = {"$schema": draft} if draft else {}
    return {**declared, "type": "object", "properties": {"a": schema}, **root}, {"a": value}


def pattern(text, value):
    return field(TEXT | {"pattern": text}, value)


AWKWARD = {
    "escaped_dash": pattern(r"^[A-Z]{3}\-[0-9]+$", "ABC-1"),
    "escaped_marks": pattern(r"^\#[a\_\@\-]+\:\ $", "#a_@-: "),
    "inline_flag": pattern("(?i)^abc$", "ABC"),
    "unicode_property": pattern(r"^\p{L}+$", "é"),
    "named_group": pattern("^(?P<year>[0-9]{4})$", "2026"),
    "nested_class": field({"pattern": "^[[:alpha:]]+$"}, 1),
    "text_anchors": pattern(r"\Aabc\z", "abc"),
    "lone_brackets": pattern("^a]b}$", "a]b}"),
    "not_a_word": pattern(r"^[^\w]$", "é"),
    "negated_pattern": field({"not": TEXT | {"pattern": "(?i)x"}}, "a"),
    "patterns_in_a_choice": field({"oneOf": [{"pattern": "(?i)a"}, {"pattern": "(?i)b"}]}, "A"),
    "pattern_of_names": field(
        {"patternProperties": {"(?i)^x": NUMBER}, "additionalProperties": False}, {"X": 1}
    ),
    "draft_4_bound": field(NUMBER | {"minimum": 0, "exclusiveMinimum": True}, 1, DRAFT_4),
    "draft_4_id": field({"id": "urn:a", "const": 1, "examples": "none"}, 2, DRAFT_4, id="urn:root"),
    "typeless_nullable": field({"nullable": True}, None),
    "contrary_nullable": field({"type": ["string", "null"], "nullable": False}, None),
    "same_id_as_text": field(TEXT, "a", **{"$id": "https://example.com/result"}),
    "same_id_as_number": field(NUMBER, 1, **{"$id": "https://example.com/result"}),
    "id_in_unknown_keyword": field({"x-a": {"$id": "urn:x"}, "x-b": {"$id": "urn:x", "b": 1}}, 1),
    "asynchronous": field(TEXT | {"$async": True}, "a"),
    "format_bound": field(TEXT | {"formatMinimum": "2020-01-01"}, "a"),
    "foreign_format": field({"type": "integer", "format": "int32"}, 2**40),
    "laxer_format": field(TEXT | {"format": "email"}, '"a b"@example.com'),
    "cents": field(NUMBER | {"multipleOf": 0.01}, 0.07),
    "long_ids": field({"type": "array", "uniqueItems": True}, [2**53, 2**53 + 1]),
    "empty_enum": field({"anyOf": [{"enum": []}, TEXT]}, "a"),
    "tuple": field({"prefixItems": [TEXT], "items": NUMBER}, ["a", 1]),
    "old_tuple": field({"items": [TEXT], "additionalItems": NUMBER}, ["a", 1], DRAFT_7),
    "optional_contains": field({"contains": TEXT, "minContains": 0}, [1]),
    "inherited_name": field({"properties": {"constructor": TEXT, "toString": TEXT}}, {}),
    "beside_a_reference": field(
        {"$ref": "#/definitions/a%20b", "maxLength": 1}, "abc", DRAFT_7, definitions={"a b": TEXT}
    ),
    "anchor": field({"$ref": "#text"}, "a", **{"$defs": {"t": TEXT | {"$anchor": "text"}}}),
    "embedded": field({"$ref": "urn:t"}, "a", **{"$defs": {"t": TEXT | {"$id": "urn:t"}}}),
    "dynamic": field({"items": {"$dynamicRef": "#node"}}, [{"a": []}], **{"$dynamicAnchor": "node"}),
    "recursive": field({"items": {"$recursiveRef": "#"}}, [{}], DRAFT_2019, **{"$recursiveAnchor": True}),
    "into_a_root_choice": field(
        {"$ref": "#/oneOf/0/properties/b"}, "a", oneOf=[{"properties": {"b": TEXT}}, {"required": ["c"]}]
    ),
    "misplaced_header": field({"type": "array", "x-mcp-header": "A"}, []),
    "many_branches": field({"anyOf": [{"const": n} for n in range(3000)]}, 7),
    "odd_name": ({"type": "object", "properties": {"filter[id]": TEXT}}, {"filter[id]": "a"}),
}

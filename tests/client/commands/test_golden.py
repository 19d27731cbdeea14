import json

import pytest

from skill_registry.case_files import read_cases
from skill_registry.errors import RegistryError
from tests.support.searching import publish_shop

CASES = [
    {"query": "退款, please", "expected": "refund_order", "arguments": {"n": 1}},
    {"query": "hi", "forbidden": "a"},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'query,expected,forbidden,arguments\n"退款, please",refund_order,,"{""n"": 1}"\nhi,,a\n'),
        (
            "a.CSV",
            '\ufeffQuery;Expected;Forbidden;Arguments;\r\n退款, please;refund_order;;{"n": 1};\r\n;;\r\nhi;;a',
        ),
        (
            "a.csv",
            "Cases, by query\n\n,query,notes,expected,forbidden,arguments\n"
            '1,"退款, please","Two\nlines",refund_order,,"{""n"": 1}"\n,,Only a note\n2,hi,,,a\n',
        ),
        ("a.txt", 'query\texpected\tforbidden\targuments\r退款, please\trefund_order\t\t{"n": 1}\rhi\t\ta'),
        ("a.json", json.dumps([case | {"note": "x"} for case in CASES], indent=2)),
        ("a.jsonl", json.dumps(CASES)),
        ("a.json", json.dumps({"cases": CASES})),
        (
            "a.jsonl",
            '\ufeff{"query": "退款, please", "expected": "refund_order", "arguments": {"n": 1}}\r\n\r\n'
            '{"query": "hi", "forbidden": "a"}',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_files_as_people_save_them_give_the_same_cases(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(
        text.encode(encoding) if encoding == "utf-8" else text.lstrip("\ufeff").encode(encoding)
    )
    assert list(read_cases(tmp_path / name).cases.values()) == CASES


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"query,expected\nyes, please,refund_order", "line 2 has a cell in no column"),
        ("a.csv", b"refund it,refund_order", "must name each column"),
        ("a.csv", "query,expected\n退款,a".encode("gbk"), "not UTF-8"),
        ("a.csv", b"query,expected,argumnets\na,b,{}", "Write 'arguments'"),
        ("a.json", b'[{"query": "a"},\n{"query"}]', "line 2 is not JSON"),
        ("a.json", b'[{"query": "a"}, "b"]', "case 2 must be one JSON object"),
        ("a.jsonl", b'{"query": "a"}\n{"query": NaN}', "line 2 is not JSON"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RegistryError, match=cause):
        read_cases(tmp_path / name)


def test_cases_guard_a_teams_ci_and_its_publications(run, world, tmp_path):
    publish_shop(world)
    assert "no cases" in run("eval", exits=1).stderr
    file = tmp_path / "cases.csv"
    file.write_text("query,expected\n\nmoney for my kettle,refund_order\nstock,check_stok\n")
    assert "line 4: there is no skill check_stok" in run(f"cases import {file}", exits=1).stderr
    file.write_text(file.read_text().replace("stok", "stock"))
    assert "Added 2" in run(f"cases import {file}").stdout
    assert "2 of 2 cases pass" in run("eval").stdout

    world.approve(world.register("kettle_help", description="Refunds the money paid for a kettle."))
    assert "refund_order" in run("collisions kettle_help").stdout
    assert "right to wrong" in run("gate kettle_help", exits=1).stdout
    assert "Clear" in run("gate kettle_help --override Agreed.", by=world.reviewer).stdout
    run("publish kettle_help")
    assert "search put kettle_help first" in run("eval", exits=1).stdout
    [failed] = run.json("eval", exits=1)["failed"]
    run(f"cases delete {failed['id']}")
    assert [case["query"] for case in run.json("cases list")] == ["stock"]


def test_a_search_becomes_a_case(run, world):
    publish_shop(world)
    assert "(parcel)" in run("search my parcel --explain", by=world.agent).stdout
    assert "No skill matches" in run("search zebra --of agent").stdout
    [decision] = run.json("decisions list")
    run(f"decisions mark {decision['id']} wrong --expected check_stock")
    run(f"cases add --decision {decision['id']}")
    assert [(case["query"], case["expected"]) for case in run.json("cases list")] == [
        ("my parcel", "check_stock")
    ]

"""Files, content and headers through the Python client, each provider's tool results, and the command line."""

import asyncio
import io
import json

import pytest
from pydantic import TypeAdapter

from skill_registry import Answer, AsyncClient, Client, File
from skill_registry.agent.tool_calls import read_tool_call
from tests.support.command_line import Shell
from tests.support.executor import Reply
from tests.support.uploads import PNG, b64, last_parts, publish_upload
from tests.support.upstream import SessionServer

PDF = b"%PDF-1.4\n%%EOF\n"
CONTENT = [
    {"type": "text", "text": "Here they are."},
    {"type": "image", "data": b64(PNG), "mimeType": "image/png"},
    {
        "type": "resource",
        "resource": {"uri": "file:///a/q1.pdf", "mimeType": "application/pdf", "blob": b64(PDF)},
    },
    {"type": "audio", "data": b64(b"ID3 sound"), "mimeType": "audio/mpeg"},
    {"type": "resource_link", "uri": "demo://1", "name": "More"},
]
RICH = Answer.from_json(
    200, {"code": "ok", "data": {"chart": b64(PNG)}, "content": CONTENT, "headers": {"location": "/r/1"}}
)
LINES = [
    '{"chart":"[File: image.png, image/png, 70 bytes]"}',
    "Here they are.",
    "[File: image.png, image/png, 70 bytes]",
    "[File: q1.pdf, application/pdf, 15 bytes]",
    "[File: audio.mp3, audio/mpeg, 9 bytes]",
    '{"resource_link":{"uri":"demo://1","name":"More"}}',
    '{"headers":{"location":"/r/1"}}',
]
TEXT = "\n".join(LINES)
ANTHROPIC = {"type": "tool_use", "id": "c", "name": "fetch"}


def publish_reply(world, reply):
    world.publish("fetch", executor={"url": world.executor.on("/fetch", reply)})


def test_openai_chat_gets_descriptions():
    call = read_tool_call({"id": "c", "function": {"name": "fetch"}})
    assert call.result(RICH)["content"] == TEXT


def test_openai_responses_gets_images_and_pdfs():
    from openai.types.responses.response_input_param import FunctionCallOutput

    result = read_tool_call({"type": "function_call", "call_id": "c", "name": "fetch"}).result(RICH)
    adapter = TypeAdapter(FunctionCallOutput)
    assert list(adapter.validate_python(result)["output"]) == [
        {"type": "input_text", "text": TEXT},
        {"type": "input_image", "image_url": f"data:image/png;base64,{b64(PNG)}"},
        {"type": "input_file", "filename": "q1.pdf", "file_data": f"data:application/pdf;base64,{b64(PDF)}"},
    ]


def test_anthropic_gets_images_and_pdfs():
    from anthropic.types.tool_result_block_param import Content

    blocks = read_tool_call(ANTHROPIC).result(RICH)["content"]
    assert TypeAdapter(list[Content]).validate_python(blocks) == [
        {"type": "text", "text": TEXT},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": b64(PNG)}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": b64(PDF)}},
    ]
    assert read_tool_call(ANTHROPIC, media=False).result(RICH)["content"] == TEXT


def test_gemini_gets_images_and_pdfs():
    from google.genai.types import Part

    response = Part.model_validate(read_tool_call({"name": "fetch"}).result(RICH)).function_response
    assert [(each.inline_data.mime_type, each.inline_data.data) for each in response.parts] == [
        ("image/png", PNG),
        ("application/pdf", PDF),
    ]
    assert response.response == {
        "output": json.loads(LINES[0]),
        "content": LINES[1:-1],
        "headers": {"location": "/r/1"},
    }


@pytest.mark.parametrize(("media_type", "size"), [("image/svg+xml", 3), ("image/png", 6_000_000)])
def test_an_image_that_a_provider_would_refuse_is_described(media_type, size):
    image = {"type": "image", "data": b64(b"x" * size), "mimeType": media_type}
    result = read_tool_call(ANTHROPIC).result(Answer.from_json(200, {"code": "ok", "content": [image]}))
    assert result["content"].endswith(f", {media_type}, {size} bytes]")


@pytest.mark.parametrize(
    ("reply", "seen"),
    [
        (Reply(b"", 201, {"Location": "/tickets/T77"}), "/tickets/T77"),
        (Reply({"job": 1}, 202), "has not finished"),
        (Reply({"message": "No.", "fields": {"due": "is in the past"}}, 422), "is in the past"),
    ],
)
def test_what_came_with_the_reply_reaches_the_model_and_the_terminal(world, reply, seen):
    publish_reply(world, reply)
    with Client(world.url, world.agent.token) as client:
        for call in (ANTHROPIC, {"name": "fetch"}):
            assert seen in json.dumps(client.run_tool_call(call))
    assert seen in Shell(world)("invoke fetch", by=world.agent, exits=int(reply.status == 422)).stderr


def test_the_client_sends_bytes_paths_and_open_files_and_gives_files_back(world, tmp_path):
    publish_upload(world, Reply(PNG, headers={"Content-Type": "image/png"}))
    (path := tmp_path / "scan.pdf").write_bytes(PDF)
    with Client(world.url, world.agent.token) as client, path.open("rb") as opened:
        pages = [b"\0", opened, io.StringIO("é"), File(b"a,b", "t.csv")]
        answer = client.invoke("attach", {"cover": path, "pages": pages})
        assert client.verify(answer)
    assert answer.files == [File(PNG, "image.png")]
    assert last_parts(world) == [
        ("cover", "scan.pdf", "application/pdf", PDF),
        ("pages", "file", "application/octet-stream", b"\0"),
        ("pages", "scan.pdf", "application/pdf", PDF),
        ("pages", "file", "application/octet-stream", "é".encode()),
        ("pages", "t.csv", "text/csv", b"a,b"),
    ]


def test_a_resource_link_is_read(world, tmp_path):
    url = world.executor.on("/mcp", SessionServer().with_link("demo://reports/q1.txt"))
    world.publish("fetch", executor={"type": "mcp", "url": url, "tool": "fetch"})

    async def read():
        async with AsyncClient(world.url, world.agent.token) as client:
            return await client.read_resource((await client.invoke("fetch")).content[0]["uri"])

    assert asyncio.run(read()) == [File(b"s0", "q1.txt", "text/plain")]
    Shell(world)(f"resource demo://reports/q1.txt --save {tmp_path}/out", by=world.agent)
    assert (tmp_path / "out/q1.txt").read_bytes() == b"s0"


def test_the_command_line_sends_files_and_saves_those_that_return(world, tmp_path, monkeypatch):
    named = {"Content-Type": "application/pdf", "Content-Disposition": 'attachment; filename="a.pdf"'}
    publish_upload(world, Reply(PDF, headers=named))
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    (folder / "a.pdf").write_bytes(b"mine")
    result = Shell(world)("invoke attach note=hi --file cover=a.pdf --file pages[]=a.pdf", by=world.agent)
    assert [part[0] for part in last_parts(world)] == ["note", "cover", "pages"]
    assert (result.stdout, result.stderr) == ("null\n", "Saved a-2.pdf (application/pdf, 15 bytes).\n")
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == {"a.pdf": b"mine", "a-2.pdf": PDF}


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("../../up.txt", "up.txt"),
        ("C:\\temp\\x.txt", "x.txt"),
        ("..", "__"),
        ("", "file"),
        (".bashrc", "_bashrc"),
        ("-rf", "_rf"),
        ("NUL.txt", "_NUL.txt"),
        ("a\x1b[2J\0\u202e.txt", "a_[2J__.txt"),
        ("报" * 300 + ".pdf", "报" * 66 + ".pdf"),
    ],
)
def test_a_file_is_saved_inside_the_folder_whatever_its_name(tmp_path, name, saved):
    assert File(b"x", name).save(tmp_path) == tmp_path / saved
    assert (tmp_path / saved).read_bytes() == b"x"

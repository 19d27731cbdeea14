"""Files in Try it, in headless Chromium."""

import io
import wave

from playwright.sync_api import expect

from tests.support.executor import Reply
from tests.support.uploads import PARAMETERS, PNG, b64, last_parts

SCRIPT = "<script>document.title = 'ran'</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40">{SCRIPT}</svg>'


def silence():
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8000))
    return sound.getvalue()


def test_files_are_sent_shown_played_and_downloaded_but_never_run(world, tab):
    large = PNG * 40_000
    content = [
        {"type": "image", "data": b64(SVG.encode()), "mimeType": "image/svg+xml"},
        {"type": "audio", "data": b64(silence()), "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "x:///page.html", "mimeType": "text/html", "text": SCRIPT}},
        {"type": "resource", "resource": {"uri": "x:///all.zip", "blob": b64(large)}},
    ]
    reply = Reply({"status": "ok", "data": {"id": 7}, "content": content}, headers={"Location": "/files/7"})
    url = world.executor.on("/attach", reply)
    world.publish(
        "attach", parameters=PARAMETERS, executor={"url": url, "body": "multipart", "envelope": True}
    )

    page = tab(world.principal("tester", roles=["author"], teams=["shop"], grants=[{"skills": "*"}]))
    page.goto(f"{world.url}/console/skills/attach")
    page.get_by_label("note").fill("hi")
    chosen = [("图.png", large), ("b.png", PNG)]
    page.get_by_label("pages").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": body} for name, body in chosen]
    )
    page.get_by_role("button", name="Call it").click()
    shown = page.locator(".response")
    expect(shown).to_contain_text("location: /files/7")
    assert last_parts(world) == [
        ("note", None, None, b"hi"),
        *(("pages", name, "image/png", body) for name, body in chosen),
    ]

    expect(shown.locator("img")).to_have_js_property("naturalWidth", 90)
    expect(shown.locator("audio")).to_have_js_property("duration", 1)
    for name, body in [("page.html", SCRIPT.encode()), ("all.zip", large)]:
        with page.expect_download() as started:
            page.get_by_role("link", name=f"Download {name}").click()
        assert (started.value.suggested_filename, started.value.path().read_bytes()) == (name, body)
    expect(shown).to_contain_text(SCRIPT)
    assert page.title() != "ran"

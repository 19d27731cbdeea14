"""A skill that takes files, and reading what its executor got."""

import base64
from email.parser import BytesParser
from email.policy import HTTP

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
PARAMETERS = {
    "note": {"type": "string", "required": False},
    "cover": {"type": "file", "required": False},
    "pages": {"type": "array", "items": {"type": "file"}, "required": False},
}


def b64(content):
    return base64.b64encode(content).decode()


def publish_upload(world, reply=None, id="attach", **fields):
    executor = {"url": world.executor.on(f"/{id}", reply or {"saved": True}), "body": "multipart"}
    world.publish(id, parameters=PARAMETERS, executor=executor, **fields)


def last_parts(world):
    """Each part of the last request: its name, file name, type and content."""
    request = world.executor.requests[-1]
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in BytesParser(policy=HTTP).parsebytes(head + request.body).iter_parts()
    ]

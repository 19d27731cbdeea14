"""Standard Webhooks signatures, for executors and for webhooks."""

import hashlib
from datetime import datetime

from standardwebhooks import Webhook

HOST_SECRET = "skill-host"


def signer(secret: str) -> Webhook:
    """A secret is `whsec_` and base64, as the standard has it, or else its own bytes are the key."""
    return Webhook(secret if secret.startswith("whsec_") else secret.encode())


def message_id(
    invocation_id: str, skill: str, version: str, source_hash: str, caller: str, context: str
) -> str:
    """The standard signs only the id, the time and the body, so the id carries a digest of the headers."""
    covered = "\n".join((skill, version, source_hash, caller, context))
    return f"{invocation_id}:{hashlib.sha256(covered.encode()).hexdigest()}"


def signature_headers(secret: str, message: str, at: datetime, body: bytes) -> dict[str, str]:
    return {
        "webhook-id": message,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": signer(secret).sign(message, at, body),
    }

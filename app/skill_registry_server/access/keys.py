"""The keys derived from the secret key: one to encrypt, one to sign."""

import hashlib
import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from skill_registry.text import trim

_NONCE_BYTES = 12


class Keys:
    def __init__(self, secret_key: str) -> None:
        self._given = secret_key
        self._derive(trim(secret_key))

    def adopt(self, check: str) -> bool:
        """Use the form of the secret key that has this fingerprint, and say whether there is one.

        Release 0.1.0 did not trim the key, so its database may be sealed with a line end as part of it.
        """
        key = trim(self._given)
        for form in (self._given, f"\ufeff{key}", f"{key}\r", f"{key}\n", f"{key}\r\n", f"{key} ", key):
            self._derive(form)
            if self.check == check:
                return True
        return False

    def _derive(self, secret_key: str) -> None:
        def derive(purpose: bytes) -> bytes:
            return hmac.digest(secret_key.encode(), purpose, "sha256")

        self._cipher = AESGCM(derive(b"encrypt"))
        self._mac = hashlib.blake2b(key=derive(b"sign"), digest_size=32)
        self.check = derive(b"check").hex()
        """A fingerprint of the secret key, to check that replicas share it."""

    def seal(self, plaintext: bytes, location: str) -> bytes:
        """Encrypt. The result decrypts only with the same `location`, so it cannot be moved to another row."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plaintext, location.encode())

    def open(self, sealed: bytes, location: str) -> bytes:
        """Decrypt what `seal` returned."""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], location.encode())
        except InvalidTag:
            raise ValueError(f"the value was not sealed for {location} with this key") from None

    def sign(self, purpose: bytes, message: bytes) -> str:
        mac = self._mac.copy()
        mac.update(purpose + b"\0")
        mac.update(message)
        return mac.hexdigest()

    def verify(self, purpose: bytes, message: bytes, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, message).encode(), signature.encode())

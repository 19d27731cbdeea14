"""The client of an OpenID Connect provider: discovery, signing keys and the authorization code flow."""

import asyncio
import base64
import hashlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from joserfc import jws, jwt
from joserfc.errors import BadSignatureError, ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from pydantic import BaseModel, ValidationError

from skill_registry_server.core import jsontext
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import Unauthenticated, Unavailable
from skill_registry_server.core.settings import Settings
from skill_registry_server.outbound.client import HttpClient, OutboundError

KEY_CACHE_SECONDS = 300
"""A key that the provider withdraws is trusted this much longer."""
_RETRY_SECONDS = 5
_TIMEOUT_SECONDS = 5
_CLOCK_SKEW_SECONDS = 30
_SIGNATURES = jws.JWSRegistry(
    algorithms=[f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
    + ["EdDSA", "Ed25519"],
    strict_check_header=False,
)
# Some providers put a certificate chain there.
_SIGNATURES.max_header_length = 16_384


class Discovery(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class ProviderMetadata(NamedTuple):
    discovery: Discovery
    keys: KeySet


class AuthorizationFlow(NamedTuple):
    """What a browser keeps between leaving for the provider and coming back."""

    state: str
    nonce: str
    verifier: str
    redirect_uri: str


class Provider:
    def __init__(self, settings: Settings, outbound: HttpClient, clock: Clock) -> None:
        self._settings = settings
        self._outbound = outbound
        self._clock = clock
        self._metadata: ProviderMetadata | None = None
        self._fetch_at = self._refetch_at = 0.0
        self._last_error = ""
        self._fetch_lock = asyncio.Lock()

    async def authorization_url(self, flow: AuthorizationFlow) -> str:
        discovery = (await self._get_metadata()).discovery
        challenge = base64.urlsafe_b64encode(hashlib.sha256(flow.verifier.encode()).digest()).rstrip(b"=")
        query = {
            "response_type": "code",
            "client_id": self._settings.oidc_client_id,
            "redirect_uri": flow.redirect_uri,
            "scope": "openid profile email" + (" groups" if "groups" in discovery.scopes_supported else ""),
            "state": flow.state,
            "nonce": flow.nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        endpoint = discovery.authorization_endpoint
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def redeem(self, flow: AuthorizationFlow, code: str) -> dict[str, Any]:
        """Exchange an authorization code for the verified claims of its ID token."""
        discovery, client_id = (await self._get_metadata()).discovery, self._settings.oidc_client_id or ""
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        form = {"grant_type": "authorization_code", "code": code, "client_id": client_id}
        form |= {"redirect_uri": flow.redirect_uri, "code_verifier": flow.verifier}
        if secret := self._settings.oidc_client_secret:
            if "client_secret_basic" in discovery.token_endpoint_auth_methods_supported:
                pair = f"{quote(client_id, safe='')}:{quote(secret.get_secret_value(), safe='')}"
                headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
            else:
                form["client_secret"] = secret.get_secret_value()
        tokens = await self._request_json("POST", discovery.token_endpoint, headers, urlencode(form).encode())
        claims = await self.verify(str(tokens.get("id_token")), [client_id])
        # An ID token that names other audiences too must say that it was issued to this client.
        is_ours = claims.get("azp", claims["aud"]) in (client_id, [client_id])
        if claims.get("nonce") != flow.nonce or not is_ours:
            raise Unauthenticated("The provider's reply belongs to another sign-in. Start again.")
        return claims

    async def verify(self, token: str, audiences: Collection[str]) -> dict[str, Any]:
        """Verify a JWT's signature, issuer, audience and expiry, and return its claims."""
        expected = jwt.JWTClaimsRegistry(
            now=int(self._clock.time()),
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self._settings.oidc_issuer or ""},
            aud={"essential": True, "values": list(audiences)},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            try:
                claims = jwt.decode(token, (await self._get_metadata()).keys, registry=_SIGNATURES).claims
            except (InvalidKeyIdError, BadSignatureError):
                keys = (await self._get_metadata(rotated=True)).keys
                claims = jwt.decode(token, keys, registry=_SIGNATURES).claims
            expected.validate(claims)
            # The leeway is for a token that seems to come from the future, not for one that has expired.
            if claims["exp"] <= self._clock.time():
                raise ExpiredTokenError("exp")
        except ExpiredTokenError:
            raise Unauthenticated("The JWT has expired. Get a new one from the provider.") from None
        except JoseError as error:
            raise Unauthenticated(f"The JWT is not accepted: {error.description or error.error}.") from None
        except (ValueError, TypeError, RecursionError):
            raise Unauthenticated("The token is neither a registry token nor a JWT.") from None
        return claims

    async def _get_metadata(self, rotated: bool = False) -> ProviderMetadata:
        """Return the cached metadata, refreshed when due. While the provider is down, the last copy stays in use."""
        if self._metadata and not rotated and self._fetch_lock.locked():
            return self._metadata
        async with self._fetch_lock:
            now = self._clock.time()
            # Anyone can send a token with an unknown key, so that cannot cause a fetch each time.
            if refetch := rotated and now >= self._refetch_at:
                self._refetch_at = now + _RETRY_SECONDS
            if refetch or now >= self._fetch_at:
                try:
                    self._metadata = await self._fetch()
                    self._fetch_at = now + KEY_CACHE_SECONDS
                except Unavailable as error:
                    self._last_error = error.detail
                    self._fetch_at = self._refetch_at = self._clock.time() + _RETRY_SECONDS
        if self._metadata is None:
            raise Unavailable(self._last_error, code="provider_unavailable")
        return self._metadata

    async def _fetch(self) -> ProviderMetadata:
        issuer = self._settings.oidc_issuer or ""
        document = await self._request_json("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        try:
            discovery = Discovery.model_validate(document)
            if discovery.issuer != issuer:
                raise _provider_error(
                    f"it calls itself {discovery.issuer}; set SKILL_REGISTRY_OIDC_ISSUER to that"
                )
            keys: Any = await self._request_json("GET", discovery.jwks_uri)
            return ProviderMetadata(discovery, KeySet.import_key_set(keys))
        except (ValidationError, JoseError, KeyError, TypeError, ValueError):
            raise _provider_error("its configuration or its keys cannot be read") from None

    async def _request_json(
        self, method: str, url: str, headers: dict[str, str] | None = None, body: bytes | None = None
    ) -> dict[str, Any]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                reply = await self._outbound.send(method, url, headers, body)
        except (OutboundError, TimeoutError) as error:
            raise _provider_error(str(error) or "it did not answer in time") from None
        document = None
        with suppress(ValueError):
            document = jsontext.decode(reply.body)
        if not isinstance(document, dict):
            raise _provider_error(f"it answered {reply.status}, with no JSON object")
        if reply.status != 200:
            raise _provider_error(f"it answered {reply.status}, {document.get('error', 'with no reason')}")
        return document


def _provider_error(reason: str) -> Unavailable:
    return Unavailable(f"The sign-in provider cannot be used: {reason}.", code="provider_unavailable")

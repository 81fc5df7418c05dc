"""Bearer tokens that an identity provider signed."""

import asyncio
import json
import time
from typing import TYPE_CHECKING, Any

import structlog
from pydantic import Field

from toolbelt.egress.fetch import Request
from toolbelt.errors import SetupError, ToolbeltError, Unauthorized, Unavailable
from toolbelt.identity import Caller, Role
from toolbelt.settings import Section
from toolbelt.tools.call import Gate
from toolbelt.web.service import fetch

if TYPE_CHECKING:
    from jwt import PyJWK

    from toolbelt.installation import Installation

log = structlog.get_logger()

_SHARED = ["HS256", "HS384", "HS512"]
_PUBLIC = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_LEEWAY_SECONDS = 5
_KEYS_FRESH_SECONDS = 300
_KEYS_USABLE_SECONDS = 3600
_FETCH_SECONDS = 5


class JwtSettings(Section):
    """JWTs."""

    jwt_jwks_url: str | None = None
    """Where the identity provider publishes its keys. A private address must be a trusted host."""
    jwt_secret: str | None = Field(None, repr=False)
    """A shared secret of at least 32 bytes, for tokens signed with HMAC."""
    jwt_issuer: str | None = None
    """The `iss` that tokens must have. Required for JWTs."""
    jwt_audience: str | None = None
    """The `aud` that tokens must have. Required for JWTs."""
    jwt_organization_claim: str = "organization_id"
    """The claim that names the organisation."""
    jwt_role_claim: str = "role"
    """The claim that holds `agent`, `approver` or `admin`. A token without it is an agent's."""
    jwt_user_claim: str = "sub"
    """The claim that binds a token to one user. A token without it names users by header."""
    jwt_refetch_seconds: float = 10
    """The least time between two fetches of the JWKS, which an unknown key id prompts."""


class Verifier:
    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self._settings = settings = JwtSettings()
        self._enabled = bool(settings.jwt_jwks_url or settings.jwt_secret)
        if self._enabled and not (settings.jwt_issuer and settings.jwt_audience):
            raise SetupError("Set TOOLBELT_JWT_ISSUER and TOOLBELT_JWT_AUDIENCE to accept JWTs")
        if settings.jwt_secret and len(settings.jwt_secret.encode()) < 32:
            raise SetupError("TOOLBELT_JWT_SECRET must be at least 32 bytes long")
        self._keys: list[PyJWK] = []
        self._fetched_at = self._tried_at = float("-inf")
        self._fetching = asyncio.Lock()

    async def verify(self, token: str) -> Caller:
        if not self._enabled or token.count(".") != 2:
            raise Unauthorized("The bearer token is not a valid API key")
        import jwt

        try:
            header = jwt.get_unverified_header(token)
            claims = jwt.decode(
                token,
                await self._key(header),
                algorithms=[header["alg"]],
                issuer=self._settings.jwt_issuer,
                audience=self._settings.jwt_audience,
                leeway=_LEEWAY_SECONDS,
                options={"require": ["exp", "iss", "aud", "sub"]},
            )
        except (jwt.PyJWTError, TypeError, ValueError) as error:
            raise Unauthorized(f"The JWT was not accepted: {error}") from None
        return self._caller(claims)

    async def _key(self, header: dict[str, Any]) -> Any:
        """Each family of algorithms has its own source of keys, so a public key is never an HMAC secret."""
        if header.get("alg") in _SHARED and self._settings.jwt_secret:
            return self._settings.jwt_secret
        if header.get("alg") not in _PUBLIC or not (url := self._settings.jwt_jwks_url):
            raise Unauthorized("The JWT was not accepted: its algorithm is not allowed")
        known = self._published(header.get("kid")) is not None
        if not known or (
            time.monotonic() - self._fetched_at > _KEYS_FRESH_SECONDS and not self._fetching.locked()
        ):
            await self._fetch_keys(url)
        if time.monotonic() - self._fetched_at > _KEYS_USABLE_SECONDS:
            raise Unavailable("The identity provider's keys could not be fetched. The API's log says why")
        if (key := self._published(header.get("kid"))) is None:
            raise Unauthorized("The JWT was not accepted: the identity provider does not list its key")
        return key.key

    def _published(self, key_id: str | None) -> "PyJWK | None":
        matching = [key for key in self._keys if key_id in (None, key.key_id)]
        return matching[0] if len(matching) == 1 else None

    async def _fetch_keys(self, url: str) -> None:
        import jwt

        async with self._fetching:
            if time.monotonic() - self._tried_at < self._settings.jwt_refetch_seconds:
                return
            try:
                async with asyncio.timeout(_FETCH_SECONDS):
                    reply = await self._installation.part(fetch).send(
                        "", Gate(), Request(url, max_bytes=1 << 20)
                    )
                if reply.status != 200:
                    raise ValueError(f"HTTP {reply.status}")
                keys = jwt.PyJWKSet(json.loads(reply.body)["keys"]).keys
                self._keys = [key for key in keys if key.public_key_use != "enc"]
                self._fetched_at = time.monotonic()
            except (ToolbeltError, TimeoutError, jwt.PyJWTError, ValueError, KeyError, TypeError) as error:
                log.warning("could not fetch TOOLBELT_JWT_JWKS_URL", error=repr(error))
            finally:
                self._tried_at = time.monotonic()

    def _caller(self, claims: dict[str, Any]) -> Caller:
        settings = self._settings
        organization_id = _text(claims, settings.jwt_organization_claim)
        if organization_id is None:
            raise Unauthorized(f"The JWT has no '{settings.jwt_organization_claim}' claim")
        role = _text(claims, settings.jwt_role_claim) or Role.AGENT
        if role not in list(Role):
            raise Unauthorized(f"The JWT's '{settings.jwt_role_claim}' must be agent, approver or admin")
        user_id = _text(claims, settings.jwt_user_claim)
        key_id, project_id = f"jwt:{_text(claims, 'sub')}", _text(claims, "project_id")
        return Caller(key_id, organization_id, Role(role), user_id, project_id, user_id is not None)


def _text(claims: dict[str, Any], name: str) -> str | None:
    if name not in claims:
        return None
    value = claims[name]
    if not (isinstance(value, str) and 0 < len(value) <= 200 and value.isprintable()):
        raise Unauthorized(f"The JWT's '{name}' claim must be text of 1 to 200 characters")
    return value


async def verify(installation: "Installation", token: str) -> Caller:
    return await installation.part(Verifier).verify(token)

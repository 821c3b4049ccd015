"""The library's settings, from ours and from what the provider publishes about itself."""

from functools import cache
from typing import Any

import jwt
import requests
from django.conf import settings
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from orchestrator.sso.people import Claims, RefusedError, admit
from windvane.config import access

PATIENCE_SECONDS = 10
ENDPOINTS = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}


@cache
def _published(issuer: str) -> dict[str, Any]:
    reply = requests.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration", timeout=PATIENCE_SECONDS)
    reply.raise_for_status()
    document = reply.json()
    if missing := [key for key in ("issuer", *ENDPOINTS.values()) if key not in document]:
        raise RefusedError(f"The provider publishes no {missing[0]}. Check {access.oidc_issuer}.")
    return dict(document)


class Configured:
    """The library's classes ask this, where they would ask Django's settings."""

    @staticmethod
    def get_settings(name: str, *default: Any) -> Any:
        if name in ENDPOINTS:
            return _published(access.oidc_issuer.get())[ENDPOINTS[name]]
        ours = {
            "OIDC_RP_CLIENT_ID": access.oidc_client_id.get(),
            "OIDC_RP_CLIENT_SECRET": access.oidc_client_secret.get(),
            "OIDC_RP_SCOPES": access.oidc_scopes.get(),
            "OIDC_RP_SIGN_ALGO": "RS256",  # the one that every provider must offer
            "OIDC_USE_PKCE": True,
            "OIDC_TIMEOUT": PATIENCE_SECONDS,
            "LOGIN_REDIRECT_URL": settings.LOGIN_REDIRECT_URL,
        }
        return ours.get(name, *default)


class Client(Configured, OIDCAuthenticationBackend):  # type: ignore[misc]
    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> Any:
        """The library has checked the signature, the expiry and the nonce, but not whose token it is."""
        jwt.decode(
            id_token,
            options={
                "verify_signature": False,
                "verify_aud": True,
                "verify_iss": True,
                "require": ["sub", "exp"],
            },
            audience=access.oidc_client_id.get(),
            issuer=_published(access.oidc_issuer.get())["issuer"],
        )
        details = self.get_userinfo(access_token, id_token, payload)
        if details.get("sub") != payload["sub"]:
            raise RefusedError("The provider's details are of another person than its token.")
        return admit(details | payload)

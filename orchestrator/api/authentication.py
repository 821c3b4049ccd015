"""Bearer tokens for the REST API."""

from datetime import timedelta

import jwt
from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from windvane.config import keys, servers

ALGORITHM = "HS256"
PURPOSE = "rest-login"
CURE = "Get a new one from POST /auth/token."


def issue_token(user: User) -> str:
    claims = {
        "sub": str(user.pk),
        "exp": timezone.now() + timedelta(seconds=servers.jwt_expiration_time.get()),
        "stamp": user.get_session_auth_hash(),  # so that a new password ends the old tokens
    }
    return jwt.encode(claims, keys.derived_key(PURPOSE), ALGORITHM)


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _, token = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        claims = _verified(token.strip())
        user = User.objects.filter(pk=claims["sub"], is_active=True).first()
        if user is None or not constant_time_compare(claims["stamp"], user.get_session_auth_hash()):
            raise AuthenticationFailed(f"The token's user is disabled or has a new password. {CURE}")
        return user, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _verified(token: bytes) -> dict[str, str]:
    required = ["sub", "exp", "stamp"]
    try:
        return jwt.decode(token, keys.derived_key(PURPOSE), [ALGORITHM], {"require": required})
    except jwt.ExpiredSignatureError:
        raise AuthenticationFailed(f"The token has expired. {CURE}") from None
    except jwt.InvalidTokenError:  # Airflow answers this one with 403
        raise PermissionDenied(f"The token is not one that this installation issued. {CURE}") from None

"""POST /auth/token"""

from django.contrib.auth import authenticate
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.parsers import FormParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from orchestrator.api.authentication import issue_token
from orchestrator.api.contract import described
from orchestrator.api.endpoint import PublicEndpoint
from orchestrator.api.formats import JsonParser
from orchestrator.api.inputs import Text
from windvane.errors import InvalidError


class Credentials(Serializer[None]):
    username = Text(max_length=1000)
    password = Text(max_length=1000)


class TokenSerializer(Serializer[None]):
    access_token = Text()


class LoginView(PublicEndpoint):
    serializer_class = TokenSerializer
    body_class = Credentials
    parser_classes = [JsonParser, FormParser]

    @described(status=201)
    def post(self, request: Request) -> Response:
        """Get a token for a name and a password"""
        credentials = self.body
        if not all(credentials.values()):
            raise InvalidError("Give both a username and a password.")
        user = authenticate(request, **credentials)
        if user is None:
            raise AuthenticationFailed("The username or the password is wrong.")
        return Response({"access_token": issue_token(user)}, status=201)

    def get_authenticate_header(self, request: Request) -> str:
        return "Bearer"

"""POST /auth/token"""

from django.contrib.auth import authenticate
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.parsers import FormParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from orchestrator.api.authentication import issue_token
from orchestrator.api.endpoint import PublicEndpoint
from orchestrator.api.formats import JsonParser
from orchestrator.api.inputs import Text, validated
from windvane.errors import InvalidError


class Credentials(Serializer[None]):
    username = Text(max_length=1000)
    password = Text(max_length=1000)


class LoginView(PublicEndpoint):
    parser_classes = [JsonParser, FormParser]

    def post(self, request: Request) -> Response:
        credentials = validated(Credentials, request.data)
        if not all(credentials.values()):
            raise InvalidError("Give both a username and a password.")
        user = authenticate(request, **credentials)
        if user is None:
            raise AuthenticationFailed("The username or the password is wrong.")
        return Response({"access_token": issue_token(user)}, status=201)

    def get_authenticate_header(self, request: Request) -> str:
        return "Bearer"

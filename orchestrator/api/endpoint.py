"""What every REST view is built on."""

from typing import Any

from rest_framework.request import Request
from rest_framework.views import APIView

from windvane.errors import NotFoundError


class Endpoint(APIView):
    http_method_names = ["get", "post", "put", "patch", "delete", "head"]

    @property
    def actor(self) -> str:
        return self.request.user.get_username()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if "\0" in request.path:  # PostgreSQL refuses even to look for it
            raise NotFoundError("Nothing has a NUL character in its name.")


class PublicEndpoint(Endpoint):
    authentication_classes = ()
    permission_classes = ()

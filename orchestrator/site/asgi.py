"""The API server's three parts: WebSockets, the Execution API, and Django for all else."""

from typing import Any

from django.core.handlers.asgi import ASGIHandler

from dashboard import routing
from orchestrator.api.execution.application import PREFIX, ExecutionApi

django = ASGIHandler()
execution = ExecutionApi()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] == "websocket":
        await routing.application(scope, receive, send)
    elif scope["path"].startswith(PREFIX):
        await execution(scope, receive, send)
    else:
        await django(scope, receive, send)

"""Variables, Connections and pools."""

from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.api.contract import described
from orchestrator.api.inputs import Text
from orchestrator.api.permissions import needs, require
from orchestrator.api.v1.dialect import Older, OlderListing
from orchestrator.api.v1.fields import Reshaped
from orchestrator.api.v2 import connection_tests, connections, pools, variables
from windvane.errors import ConflictError


class VariableSerializer(Reshaped, variables.VariableSerializer):
    omitted = ("is_encrypted", "team_name")


class VariableList(OlderListing, variables.VariableListing):
    serializer_class = VariableSerializer

    @needs("add_variable")
    def post(self, request: Request) -> Response:
        """Create a variable, or replace it"""
        stored = variables.Variables(request)
        try:
            return self.shown(stored.create(self.body))
        except ConflictError:
            require(request, "change_variable")
            return self.shown(stored.update(stored.find(self.body), self.body))


class VariableView(Older, variables.VariableView):
    serializer_class = VariableSerializer


class ConnectionSerializer(Reshaped, connections.ConnectionSerializer):
    omitted: tuple[str, ...] = ("password", "team_name")


class ListedConnectionSerializer(ConnectionSerializer):
    omitted = (*ConnectionSerializer.omitted, "extra")


class ConnectionPatch(connections.ConnectionBody):
    connection_id = Text(required=False)  # type: ignore[assignment]
    conn_type = Text(required=False)


class ConnectionList(OlderListing, connections.ConnectionListing):
    serializer_class = ListedConnectionSerializer

    @needs("add_connection")
    @described(reply=ConnectionSerializer)
    def post(self, request: Request) -> Response:
        """Create a connection"""
        return Response(ConnectionSerializer(connections.Connections(request).create(self.body)).data)


class ConnectionView(Older, connections.ConnectionView):
    serializer_class, body_class = ConnectionSerializer, ConnectionPatch


class TestView(ConnectionView, connection_tests.TestView):
    pass


class PoolSerializer(Reshaped, pools.PoolSerializer):
    omitted = ("team_name",)


class PoolList(OlderListing, pools.PoolListing):
    serializer_class = PoolSerializer

    @needs("add_pool")
    def post(self, request: Request) -> Response:
        """Create a pool"""
        return self.shown(pools.Pools(request).create(self.body))


class PoolView(Older, pools.PoolView):
    serializer_class = PoolSerializer

    @needs("change_pool")
    def patch(self, request: Request, name: str) -> Response:
        """Change or rename a pool"""
        changes, stored = self.changes, pools.Pools(request)
        pool = stored.named(name)
        pool.name = changes.get("name") or name
        return self.shown(stored.update(pool, changes))

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions import resources
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Integer, Text, Unsupported, patch_fields, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import Always, TextOrNull
from orchestrator.api.v2.filters import patterns
from orchestrator.api.v2.listing import Listing, same_names
from orchestrator.api.v2.resources import assign_texts, check_same_name, find, new
from orchestrator.models import Connection
from orchestrator.redaction import MASK, json_structure, masked_extra, unmasked_extra, unmasked_password
from windvane import limits


class ConnectionSerializer(serializers.Serializer[Connection]):
    connection_id = serializers.CharField(source="conn_id")
    conn_type = serializers.CharField()
    description = TextOrNull()
    host = TextOrNull()
    login = TextOrNull()
    schema = TextOrNull()
    port = serializers.IntegerField()
    password = serializers.SerializerMethodField()
    extra = serializers.SerializerMethodField()
    team_name = Always(None)

    def get_password(self, connection: Connection) -> str | None:
        return MASK if connection.password else None

    def get_extra(self, connection: Connection) -> str | None:
        return masked_extra(connection.extra) or None


class ConnectionBody(Body):
    connection_id = serializers.RegexField(
        r"^[\w.-]+\Z",
        max_length=limits.ID_LENGTH,
        error_messages={"invalid": "Use only letters, digits, dots, dashes and underscores."},
    )
    conn_type = Text(max_length=limits.ID_LENGTH)
    description = Text(**OPTIONAL)
    host = Text(**OPTIONAL)
    login = Text(**OPTIONAL)
    schema = Text(**OPTIONAL)
    port = Integer(min_value=0, max_value=65535, **OPTIONAL)
    password = Text(**OPTIONAL)
    extra = Text(**OPTIONAL)
    team_name = Unsupported()

    def validate_extra(self, extra: str | None) -> str | None:
        if extra and extra != MASK and not isinstance(json_structure(extra), dict):
            raise serializers.ValidationError('Send the text of a JSON object, such as {"region": "eu"}.')
        return extra


def saved(connection: Connection, fields: dict[str, Any], actor: str) -> Any:
    assign_texts(connection, fields, "conn_type", "description", "host", "login", "schema")
    if "password" in fields:
        connection.password = unmasked_password(fields["password"] or "", connection.password)
    if "extra" in fields:
        connection.extra = unmasked_extra(fields["extra"] or "", connection.extra)
    connection.port = fields.get("port", connection.port)
    resources.save(connection, actor=actor)
    return ConnectionSerializer(connection).data


class ConnectionList(Listing):
    collection = "connections"
    serializer_class = ConnectionSerializer
    filters = patterns("connection_id", "conn_id")
    orderings = {
        **same_names("id", "conn_id", "conn_type", "description", "host", "port"),
        "connection_id": "conn_id",
    }

    @needs("view_connection")
    def get(self, request: Request) -> Response:
        return self.page(Connection.objects.all())

    @needs("add_connection")
    def post(self, request: Request) -> Response:
        body = validated(ConnectionBody, request.data)
        return Response(saved(new(Connection, conn_id=body["connection_id"]), body, self.actor), status=201)


class ConnectionView(Endpoint):
    @needs("view_connection")
    def get(self, request: Request, conn_id: str) -> Response:
        return Response(ConnectionSerializer(find(Connection, conn_id=conn_id)).data)

    @needs("change_connection")
    def patch(self, request: Request, conn_id: str) -> Response:
        changes = patch_fields(ConnectionBody, request)
        check_same_name(changes.get("connection_id"), conn_id)
        return Response(saved(find(Connection, conn_id=conn_id), changes, self.actor))

    @needs("delete_connection")
    def delete(self, request: Request, conn_id: str) -> Response:
        resources.delete(find(Connection, conn_id=conn_id), actor=self.actor)
        return Response(status=204)

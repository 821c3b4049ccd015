import json
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions import resources
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Text, Unsupported, patch_fields, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import Always, TextOrNull
from orchestrator.api.v2.filters import patterns
from orchestrator.api.v2.listing import Listing, same_names
from orchestrator.api.v2.resources import assign_texts, check_same_name, find, new
from orchestrator.models import Variable
from orchestrator.redaction import masked_variable, unmasked_variable
from windvane import limits


class VariableSerializer(serializers.Serializer[Variable]):
    key = serializers.CharField()
    value = serializers.SerializerMethodField("masked")
    description = TextOrNull()
    is_encrypted = Always(True)
    team_name = Always(None)

    def masked(self, variable: Variable) -> str:
        return masked_variable(variable.key, variable.value)


class VariableBody(Body):
    key = Text(max_length=limits.ID_LENGTH, allow_blank=False)
    value = serializers.JSONField(allow_null=True)
    description = Text(**OPTIONAL)
    team_name = Unsupported()

    def validate_value(self, value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def saved(variable: Variable, fields: dict[str, Any], actor: str) -> Any:
    assign_texts(variable, fields, "description")
    if "value" in fields:
        variable.value = unmasked_variable(variable.key, fields["value"], variable.value)
    resources.save(variable, actor=actor)
    return VariableSerializer(variable).data


class VariableList(Listing):
    collection = "variables"
    serializer_class = VariableSerializer
    filters = patterns("variable_key", "key")
    orderings = same_names("id", "key", "description")

    @needs("view_variable")
    def get(self, request: Request) -> Response:
        return self.page(Variable.objects.all())

    @needs("add_variable")
    def post(self, request: Request) -> Response:
        body = validated(VariableBody, request.data)
        return Response(saved(new(Variable, key=body["key"]), body, self.actor), status=201)


class VariableView(Endpoint):
    @needs("view_variable")
    def get(self, request: Request, key: str) -> Response:
        return Response(VariableSerializer(find(Variable, key=key)).data)

    @needs("change_variable")
    def patch(self, request: Request, key: str) -> Response:
        changes = patch_fields(VariableBody, request)
        check_same_name(changes.get("key"), key)
        return Response(saved(find(Variable, key=key), changes, self.actor))

    @needs("delete_variable")
    def delete(self, request: Request, key: str) -> Response:
        resources.delete(find(Variable, key=key), actor=self.actor)
        return Response(status=204)

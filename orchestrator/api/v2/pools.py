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
from orchestrator.api.v2.listing import Listing
from orchestrator.api.v2.resources import assign_texts, check_same_name, find, new
from orchestrator.models import Pool
from orchestrator.pool_usage import pool_usage
from windvane import limits
from windvane.rules.capacity import UNLIMITED


class SlotsIn(serializers.IntegerField):
    def __init__(self, state: str) -> None:
        super().__init__()
        self.state = state

    def get_attribute(self, instance: Pool) -> int:
        return int(self.context["usage"][instance.name].by_state[self.state])


class PoolSerializer(serializers.Serializer[Pool]):
    """Its context holds every pool's `usage`."""

    name = serializers.CharField()
    slots = serializers.IntegerField()
    description = TextOrNull()
    include_deferred = serializers.BooleanField()
    occupied_slots = serializers.SerializerMethodField()
    running_slots = SlotsIn("running")
    queued_slots = SlotsIn("queued")
    scheduled_slots = SlotsIn("scheduled")
    open_slots = serializers.SerializerMethodField()
    deferred_slots = SlotsIn("deferred")
    team_name = Always(None)

    def get_occupied_slots(self, pool: Pool) -> int:
        usage = self.context["usage"][pool.name]
        return int(usage.occupied + (usage.by_state["deferred"] if pool.include_deferred else 0))

    def get_open_slots(self, pool: Pool) -> int:
        return int(self.context["usage"][pool.name].open_in(pool))


class PoolBody(Body):
    name = Text(max_length=limits.ID_LENGTH, allow_blank=False)
    slots = Integer(min_value=UNLIMITED)
    description = Text(**OPTIONAL)
    include_deferred = serializers.BooleanField(default=False)
    team_name = Unsupported()


class PoolPatch(Body):
    pool = Text(**OPTIONAL)
    name = Text(**OPTIONAL)
    slots = Integer(min_value=UNLIMITED, **OPTIONAL)
    description = Text(**OPTIONAL)
    include_deferred = serializers.BooleanField(**OPTIONAL)
    team_name = Unsupported()


def shown(pool: Pool) -> Any:
    return PoolSerializer(pool, context={"usage": pool_usage()}).data


def saved(pool: Pool, fields: dict[str, Any], actor: str) -> Any:
    assign_texts(pool, fields, "description")
    for name in ("slots", "include_deferred"):
        if fields.get(name) is not None:
            setattr(pool, name, fields[name])
    resources.save(pool, actor=actor)
    return shown(pool)


class PoolList(Listing):
    collection = "pools"
    serializer_class = PoolSerializer
    filters = patterns("pool_name", "name")
    orderings = {"id": "id", "name": "name", "pool": "name"}

    @needs("view_pool")
    def get(self, request: Request) -> Response:
        return self.page(Pool.objects.all(), usage=pool_usage())

    @needs("add_pool")
    def post(self, request: Request) -> Response:
        body = validated(PoolBody, request.data)
        return Response(saved(new(Pool, name=body["name"]), body, self.actor), status=201)


class PoolView(Endpoint):
    @needs("view_pool")
    def get(self, request: Request, name: str) -> Response:
        return Response(shown(find(Pool, name=name)))

    @needs("change_pool")
    def patch(self, request: Request, name: str) -> Response:
        changes = patch_fields(PoolPatch, request)
        check_same_name(changes.get("pool") or changes.get("name"), name)
        return Response(saved(find(Pool, name=name), changes, self.actor))

    @needs("delete_pool")
    def delete(self, request: Request, name: str) -> Response:
        resources.delete(find(Pool, name=name), actor=self.actor)
        return Response(status=204)

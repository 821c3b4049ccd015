import json
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from orchestrator.admin import cells
from orchestrator.admin.resources import MaskingForm, ResourceAdmin, text_area
from orchestrator.database import storable
from orchestrator.models import Connection
from orchestrator.redaction import MASK, masked_extra, unmasked_extra


class ConnectionForm(MaskingForm):
    # Not the model's own field, so that the stored password is never among the form's values.
    new_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"}),
    )
    remove_password = forms.BooleanField(required=False, label="Remove the stored password")
    extra = text_area(help_text=f"A JSON object. Secrets show as {MASK}; leave that in place to keep them.")

    class Meta:
        model = Connection
        fields = ["conn_id", "conn_type", "description", "host", "port", "schema", "login", "extra"]
        widgets = {"login": forms.TextInput({"autocomplete": "off", "class": "vTextField"})}
        help_texts = {"conn_type": "As the hook's provider names it: postgres, http, aws."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.show("extra", masked_extra(self.instance.extra))
        if self.instance.password:
            self.fields["new_password"].help_text = "A password is stored. Leave this blank to keep it."
        else:
            self.fields["remove_password"].widget = forms.HiddenInput()

    def clean_extra(self) -> str:
        extra = self.edited("extra", unmasked_extra)
        try:
            parsed = json.loads(extra or "{}")
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise forms.ValidationError(f"This is not valid JSON at {place}: {error.msg}.") from None
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise forms.ValidationError('Enter a JSON object, such as {"region": "eu"}.')
        return extra

    def clean(self) -> None:
        super().clean()
        password, remove = self.cleaned_data.get("new_password"), self.cleaned_data.get("remove_password")
        if password and remove:
            self.add_error("remove_password", "Enter a new password or remove the old one, but not both.")
        elif password or remove:
            self.instance.password = password or ""

    def full_clean(self) -> None:
        super().full_clean()
        if self.errors and self.cleaned_data.get("new_password"):
            self.add_error("new_password", "Enter the password again: it is never sent back to the browser.")


@admin.register(Connection)
class ConnectionAdmin(ResourceAdmin):
    form = ConnectionForm
    list_display = ["conn_id", "conn_type", "host", "port", "schema", "login", "about"]
    list_filter = ["conn_type"]
    search_fields = ["conn_id", "conn_type", "host", "login", "description"]
    search_help_text = "By id, type, host, login or description."
    ordering = ["conn_id"]
    deletion = "Tasks that use it will fail."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        # One that can no longer be decrypted can still be listed and deleted.
        return super().get_queryset(request).defer("password", "extra")

    def get_fields(self, request: HttpRequest, obj: Connection | None = None) -> Any:
        plain = ["conn_id", "conn_type", "description", "host", "port", "schema", "login"]
        if obj and not self.has_change_permission(request, obj):
            return [*plain, "shown_extra"]  # Django shows a viewer the model's values, and not the form's
        return [*plain, "new_password", "remove_password", "extra"]

    @admin.display(description="description")
    def about(self, connection: Connection) -> str:
        return cells.shortened(connection.description)

    @admin.display(description="extra")
    def shown_extra(self, connection: Connection) -> str:
        return storable(masked_extra(connection.extra))

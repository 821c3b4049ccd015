"""What the pages of Connections, Variables and pools share."""

from typing import Any

from django import forms
from django.db import models
from django.http import HttpRequest
from django.utils.text import normalize_newlines

from orchestrator.actions import resources
from orchestrator.admin.base import DeletingAdmin, ModelForm
from orchestrator.database import storable
from orchestrator.redaction import unmasked
from windvane.errors import InvalidError


class ResourceAdmin(DeletingAdmin):
    actions = ["delete_selected"]
    formfield_overrides = {
        models.TextField: {"widget": forms.Textarea({"rows": 2, "class": "vLargeTextField"})}
    }

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        resources.save(obj, actor=request.user.get_username())

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        resources.delete(obj, actor=request.user.get_username())


class MaskedField(forms.CharField):
    """A text whose secrets the browser sees as masks, and which keeps them where the masks come back."""

    stored = shown = ""

    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 8, "class": "vLargeTextField", "spellcheck": "false"})
        super().__init__(widget=widget, required=False, **options)

    def clean(self, value: Any) -> str:
        edited = normalize_newlines(super().clean(value))  # browsers send every line break as CRLF
        if edited == normalize_newlines(self.to_python(storable(self.shown))):
            return self.stored
        try:
            return unmasked(edited, self.stored, shown=self.shown)
        except InvalidError as error:
            raise forms.ValidationError(str(error)) from None


class MaskingForm(ModelForm):
    def show(self, name: str, masked: str) -> None:
        if isinstance(field := self.fields.get(name), MaskedField):
            field.shown, field.stored = masked, getattr(self.instance, name)
            self.initial[name] = storable(masked)

"""What the pages of rules, channels and silences share."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from monitoring.alerts import actions
from monitoring.models.alert_rules import DagChoice
from orchestrator.admin import cells
from orchestrator.admin.resources import ResourceAdmin

DAG_CHOICE: Any = (
    "Which DAGs",
    {
        "fields": ["dag_ids", "tags", "owners"],
        "description": "Separate names with commas; * stands for any text, as in sales_*. "
        "A DAG must meet each list that you fill in. With none, all DAGs are meant.",
    },
)


class AuditedAdmin(ResourceAdmin):
    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        changed = [str(form[name].label) for name in form.changed_data]
        actions.save(obj, actor=request.user.get_username(), changed=changed)
        if isinstance(obj, DagChoice) and obj.is_narrowed and not obj.chosen_dags().exists():
            messages.warning(request, f"No DAG meets {obj.describe_dags()} at present. Check the spelling.")

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        actions.delete(obj, actor=request.user.get_username())


def list_link(model_name: str, text: str, query: str) -> str:
    return cells.link(f"{reverse(f'admin:monitoring_{model_name}_changelist')}?{query}", text)


def badge(like: str, text: str) -> str:
    """In the colour and shape of a task's state."""
    return format_html('<span class="state nowrap" data-state="{}">{}</span>', like, text)


@admin.display(description="DAGs")
def dag_choice(row: Any) -> str:
    return cells.shortened(row.describe_dags())

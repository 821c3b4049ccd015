from django import template
from django.conf import settings

register = template.Library()


@register.simple_tag
def root() -> str:
    """Goes before every path that is written out: `href="{% root %}/dags/"`."""
    return settings.PATH_PREFIX

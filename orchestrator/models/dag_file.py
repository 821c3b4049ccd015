from django.db import models


class DagFile(models.Model):
    """A file in the DAG folder, and how its latest parse went."""

    path = models.TextField(unique=True)  # relative to the DAG folder
    error = models.TextField(blank=True)
    error_since = models.DateTimeField(null=True)
    parsed_at = models.DateTimeField()
    parse_seconds = models.FloatField()
    is_requested = models.BooleanField(default=False)  # somebody asked for it to be parsed now

    class Meta:
        verbose_name = "DAG file"

    def __str__(self) -> str:
        return self.path

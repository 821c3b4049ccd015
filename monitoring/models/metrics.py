from django.db import models


class Tally(models.Model):
    """One running total. Nothing is recounted from history, so purging history takes nothing away."""

    metric = models.CharField(max_length=80)
    labels = models.TextField()  # their values, as a JSON array
    part = models.CharField(max_length=20, blank=True)  # "sum", "count", or the upper bound of a bucket
    value = models.FloatField()
    counted_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [models.UniqueConstraint(fields=["metric", "labels", "part"], name="tally_once")]

    def __str__(self) -> str:
        return f"{self.metric}{self.labels} {self.part}"


class SentGauges(models.Model):
    """The one row of gauges that StatsD holds from us, so that any server can set them back to zero."""

    id = models.IntegerField(primary_key=True, default=1)
    zeros_owed = models.JSONField(default=dict)  # by a gauge's name and tags, as JSON

    class Meta:
        verbose_name_plural = "sent gauges"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="sent_gauges_once")]

    def __str__(self) -> str:
        return f"{len(self.zeros_owed)} gauges"

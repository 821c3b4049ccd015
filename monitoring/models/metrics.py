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


class StatsdPoll(models.Model):
    """The one row that says what StatsD was last told, so that any server can go on from there."""

    id = models.IntegerField(primary_key=True, default=1)
    made_at = models.DateTimeField()
    servers = models.JSONField(default=list)  # the names of those that were alive
    zeros_owed = models.JSONField(default=dict)  # to each gauge, once its subject is gone

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="statsd_poll_once")]

    def __str__(self) -> str:
        return f"Made at {self.made_at}"

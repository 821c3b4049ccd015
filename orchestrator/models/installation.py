from django.db import models


class Installation(models.Model):
    """The one row that says which keys the servers of this database must hold."""

    id = models.IntegerField(primary_key=True, default=1)
    signing_fingerprint = models.CharField(max_length=64)
    encryption_fingerprints = models.JSONField(default=list)  # of each key that may have encrypted a row

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="installation_once")]

    def __str__(self) -> str:
        return "installation"

from django.db import models

from windvane import limits


class XCom(models.Model):
    task_instance = models.ForeignKey("TaskInstance", models.CASCADE, related_name="xcoms", db_index=False)
    key = models.CharField(max_length=limits.XCOM_KEY_LENGTH)
    value = models.TextField()  # JSON
    timestamp = models.DateTimeField()

    class Meta:
        verbose_name = "XCom"
        constraints = [models.UniqueConstraint(fields=["task_instance", "key"], name="xcom_key_once")]

    def __str__(self) -> str:
        return self.key

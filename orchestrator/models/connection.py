from django.core.validators import MaxValueValidator
from django.db import models

from orchestrator.models.fields import EncryptedTextField
from windvane import limits
from windvane.calls import ConnectionInfo


class Connection(models.Model):
    conn_id = models.CharField("connection id", unique=True, max_length=limits.ID_LENGTH)
    conn_type = models.CharField("type", max_length=limits.ID_LENGTH)
    description = models.TextField(blank=True)
    host = models.CharField(max_length=500, blank=True)
    port = models.PositiveIntegerField(null=True, blank=True, validators=[MaxValueValidator(65535)])
    schema = models.CharField(max_length=500, blank=True)
    login = models.TextField(blank=True)
    password = EncryptedTextField(blank=True)
    extra = EncryptedTextField(blank=True)  # a JSON object

    def __str__(self) -> str:
        return self.conn_id

    def info(self) -> ConnectionInfo:
        fields = {name: getattr(self, name) for name in ConnectionInfo.__struct_fields__}
        return ConnectionInfo(**{name: value for name, value in fields.items() if value != ""})

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("orchestrator", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Bookmark",
            fields=[
                ("reader", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("transaction_id", models.BigIntegerField(default=0)),
                ("event_id", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="SchedulerShift",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("began_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="FailureTally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fingerprint", models.CharField(max_length=16)),
                ("task_id", models.CharField(max_length=250)),
                ("kind", models.CharField(max_length=20)),
                ("title", models.TextField()),
                ("count", models.BigIntegerField(default=0)),
                ("first_seen", models.DateTimeField()),
                ("first_version", models.PositiveIntegerField()),
                ("last_seen", models.DateTimeField()),
                (
                    "dag",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.dag",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="FailedTry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("try_number", models.IntegerField()),
                ("version", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
                ("message", models.TextField()),
                ("place", models.TextField(blank=True)),
                (
                    "launch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.launch",
                    ),
                ),
                (
                    "task_instance",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.taskinstance",
                    ),
                ),
                (
                    "tally",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tries",
                        to="monitoring.failuretally",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("id", models.IntegerField(default=1, primary_key=True, serialize=False)),
                ("holder", models.TextField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="lease_once")],
            },
        ),
        migrations.CreateModel(
            name="StatsdPoll",
            fields=[
                ("id", models.IntegerField(default=1, primary_key=True, serialize=False)),
                ("made_at", models.DateTimeField()),
                ("servers", models.JSONField(default=list)),
                ("zeros_owed", models.JSONField(default=dict)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="statsd_poll_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("metric", models.CharField(max_length=80)),
                ("labels", models.TextField()),
                ("part", models.CharField(blank=True, max_length=20)),
                ("value", models.FloatField()),
                ("counted_at", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "tallies",
                "constraints": [
                    models.UniqueConstraint(fields=("metric", "labels", "part"), name="tally_once")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="failuretally",
            index=models.Index(fields=["fingerprint"], name="tally_group"),
        ),
        migrations.AddIndex(
            model_name="failuretally",
            index=models.Index(fields=["last_seen"], name="tally_recent"),
        ),
        migrations.AddConstraint(
            model_name="failuretally",
            constraint=models.UniqueConstraint(fields=("dag", "task_id", "fingerprint"), name="tally_once"),
        ),
        migrations.AddIndex(
            model_name="failedtry",
            index=models.Index(fields=["tally", "at"], name="failed_try_recent"),
        ),
    ]

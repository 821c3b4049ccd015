"""Empty distributions under Airflow's names. They meet providers' requirements, and so keep Airflow out."""

import base64
import hashlib
from pathlib import Path
from zipfile import ZipFile

from windvane.cli.environment import PLACEHOLDER

VERSIONS = {
    "apache-airflow": f"3.999{PLACEHOLDER}",
    "apache-airflow-core": f"3.999{PLACEHOLDER}",
    "apache-airflow-task-sdk": f"1.999{PLACEHOLDER}",
    "apache-airflow-providers-standard": f"1.999{PLACEHOLDER}",
}
PINS = [f"{name}=={version}" for name, version in VERSIONS.items()]
# Providers import these without requiring them, since Airflow would bring them.
ASSUMED = (
    "attrs",
    "deprecated",
    "dill",
    "httpx",
    "packaging",
    "pydantic",
    "python-slugify",
    "requests",
    "sqlalchemy",
    "structlog",
    "tabulate",
    "tenacity",
    "typing-extensions",
)
SUMMARY = "Empty. Windvane provides what this distribution would."
WHEEL = "Wheel-Version: 1.0\nGenerator: windvane\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path, name: str, version: str) -> None:
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    facts = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", f"Summary: {SUMMARY}"]
    facts += [f"Requires-Dist: {library}" for library in ASSUMED if name == "apache-airflow"]
    files = {f"{info}/METADATA": "".join(f"{fact}\n" for fact in facts), f"{info}/WHEEL": WHEEL}
    record = "".join(f"{path},sha256={_digest(text)},{len(text)}\n" for path, text in files.items())
    with ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in {**files, f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}.items():
            wheel.writestr(path, text)


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")

"""Installs official providers beside Windvane, with pip or uv."""

import re
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from windvane.cli import placeholders
from windvane.errors import ConfigError, InvalidError

PREFIX = "apache-airflow-providers-"
REQUIREMENT = re.compile(r"(?P<name>[a-z0-9][a-z0-9._-]*)\s*(?P<details>[\[<>=!~].*)?", re.IGNORECASE)


def install(names: list[str]) -> None:
    requirements = [requirement for name in names if (requirement := requirement_for(name))]
    with TemporaryDirectory(prefix="windvane-providers-") as scratch:
        folder = Path(scratch)
        for name, version in placeholders.VERSIONS.items():
            placeholders.write_wheel(folder, name, version)
        _install(placeholders.PINS, "--quiet", "--no-index", "--find-links", scratch)
        if not requirements:
            print("This environment is ready: installing a provider into it now leaves Airflow out.")
            return
        (constraints := folder / "constraints.txt").write_text("\n".join(_constraints()))
        _install(requirements, "--find-links", scratch, "--constraint", str(constraints))
    print("Installed. Do the same on every machine that parses or runs DAGs, and restart Windvane there.")


def requirement_for(text: str) -> str | None:
    """`cncf.kubernetes>=10` is `apache-airflow-providers-cncf-kubernetes>=10`. `standard` is built in."""
    if not (parts := REQUIREMENT.fullmatch(text.strip())):
        raise InvalidError(
            f"{text!r} names no provider. Separate names with spaces, as in: postgres cncf-kubernetes"
        )
    name = re.sub(r"[._-]+", "-", parts["name"]).lower().removeprefix(PREFIX)
    name = name.removeprefix("airflow-providers-")
    return None if name == "standard" else f"{PREFIX}{name}{parts['details'] or ''}"


def _constraints() -> list[str]:
    """Or the installer could meet a provider's needs with real Airflow, or with a Celery too old for us."""
    ours = [each for each in metadata.requires("windvane") or () if "extra ==" not in each]
    return [*placeholders.PINS, *(re.sub(r"\[.*?]", "", each) for each in ours)]  # constraints have no extras


def _install(requirements: list[str], *options: str) -> None:
    if subprocess.run([*_installer(), *options, *requirements]).returncode:
        raise InvalidError(
            f"Could not install {' '.join(requirements)}. The installer's message is above: "
            "check the names and versions, and that you may write to this environment."
        )


def _installer() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := shutil.which("uv"):  # whose environments have no pip
        return [uv, "pip", "install", "--python", sys.executable]
    raise ConfigError(f"There is neither pip nor uv to install with. Run: {sys.executable} -m ensurepip")

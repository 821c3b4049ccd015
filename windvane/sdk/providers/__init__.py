"""Which provider a module belongs to, and the way to get it."""

from importlib.util import find_spec

PACKAGE = "airflow.providers."
_FAMILIES = frozenset({"apache", "atlassian", "cncf", "common", "dbt", "ibm", "microsoft"})


def provider_of(module: str) -> str | None:
    """`airflow.providers.apache.spark.hooks` belongs to `apache-spark`. The standard provider is built in."""
    if not module.startswith(PACKAGE):
        return None
    parts = module.removeprefix(PACKAGE).split(".")
    length = 2 if parts[0] in _FAMILIES else 1
    return None if parts[0] == "standard" or len(parts) < length else "-".join(parts[:length])


def package_of(provider: str) -> str:
    return PACKAGE + provider.replace("-", ".")


def is_installed(provider: str) -> bool:
    try:
        return find_spec(package_of(provider)) is not None
    except ModuleNotFoundError:  # nor is any other of its family
        return False


def install_command(*providers: str) -> str:
    return f"windvane providers install {' '.join(providers)}"


class MissingProviderError(ModuleNotFoundError):
    @classmethod
    def needed_by(cls, user: str, provider: str) -> "MissingProviderError":
        return cls(
            f"{user} needs the provider {provider}, which is not installed. Run: {install_command(provider)}",
            name=package_of(provider),
        )

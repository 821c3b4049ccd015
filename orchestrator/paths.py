from django.conf import settings


def prefixed(path: str) -> str:
    """A page's path as a browser asks for it. `settings.PUBLIC_ORIGIN` before that makes its URL."""
    return settings.PATH_PREFIX + path

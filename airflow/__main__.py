import windvane.__main__  # noqa: F401

from getpass import getuser

__all__ = ["getuser"]

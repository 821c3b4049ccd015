from yaml import YAMLError, dump, safe_dump, safe_load

__all__ = ["YAMLError", "dump", "safe_dump", "safe_load"]

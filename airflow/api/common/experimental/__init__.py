from windvane.sdk import old_paths

__getattr__ = old_paths.attributes_of(__name__)

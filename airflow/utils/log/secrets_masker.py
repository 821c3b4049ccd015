from windvane.sdk import old_paths
from windvane.sdk.masking import SENSITIVE_WORDS as DEFAULT_SENSITIVE_FIELDS
from windvane.sdk.masking import is_sensitive as should_hide_value_for_key
from windvane.sdk.masking import mask_secret

__all__ = ["DEFAULT_SENSITIVE_FIELDS", "mask_secret", "should_hide_value_for_key"]

__getattr__ = old_paths.attributes_of(__name__)

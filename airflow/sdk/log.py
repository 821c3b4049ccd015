from windvane.sdk.masking import mask_secret

__all__ = ["mask_secret"]

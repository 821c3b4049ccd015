from windvane.sdk.definitions.xcom_arg import XCOM_RETURN_KEY

__all__ = ["XCOM_RETURN_KEY"]

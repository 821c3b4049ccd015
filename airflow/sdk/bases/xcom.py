from windvane.sdk.execution.xcom_backend import BaseXCom

__all__ = ["BaseXCom"]

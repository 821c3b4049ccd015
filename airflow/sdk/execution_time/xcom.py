from windvane.sdk.definitions.xcom_arg import XCOM_RETURN_KEY
from windvane.sdk.execution.xcom_backend import BaseXCom, resolve_xcom_backend
from windvane.sdk.execution.xcom_backend import BaseXCom as XCom

__all__ = ["XCOM_RETURN_KEY", "BaseXCom", "XCom", "resolve_xcom_backend"]

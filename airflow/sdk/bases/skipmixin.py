from windvane.sdk.execution.xcom import XCOM_SKIPMIXIN_KEY
from windvane.standard.skipmixin import XCOM_SKIPMIXIN_FOLLOWED, XCOM_SKIPMIXIN_SKIPPED, SkipMixin

__all__ = ["XCOM_SKIPMIXIN_FOLLOWED", "XCOM_SKIPMIXIN_KEY", "XCOM_SKIPMIXIN_SKIPPED", "SkipMixin"]

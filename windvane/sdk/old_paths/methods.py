"""Methods that DAGs of Airflow 2 call on providers' classes, and that the providers have dropped."""

from types import ModuleType
from typing import Any


def get_pandas_df(self: Any, *args: Any, **kwargs: Any) -> Any:
    return self.get_df(*args, df_type="pandas", **kwargs)


def get_pandas_df_by_chunks(self: Any, *args: Any, **kwargs: Any) -> Any:
    return self.get_df_by_chunks(*args, df_type="pandas", **kwargs)


DROPPED = {"airflow.providers.common.sql.hooks.sql": {"DbApiHook": (get_pandas_df, get_pandas_df_by_chunks)}}


def restore(module: ModuleType) -> None:
    for name, methods in DROPPED.get(module.__name__, {}).items():
        owner = getattr(module, name)
        for method in methods:
            if not hasattr(owner, method.__name__):  # An older provider has its own.
                setattr(owner, method.__name__, method)

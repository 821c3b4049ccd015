from typing import (
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    TypeGuard,
    Unpack,
    assert_never,
    runtime_checkable,
)

__all__ = [
    "Literal",
    "ParamSpec",
    "Protocol",
    "Self",
    "TypeAlias",
    "TypeGuard",
    "TypedDict",
    "Unpack",
    "assert_never",
    "runtime_checkable",
]

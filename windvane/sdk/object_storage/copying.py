"""Copies within a store on its side, and between two stores as a stream."""

from __future__ import annotations

import shutil
from glob import has_magic
from typing import TYPE_CHECKING, Any

from windvane.sdk.object_storage.stores import LOCAL

if TYPE_CHECKING:
    from windvane.sdk.object_storage.path import ObjectStoragePath


def copy(source: ObjectStoragePath, target: ObjectStoragePath, recursive: bool, **options: Any) -> None:
    if not source.is_dir():
        _copy_file(source, target / source.name if target.is_dir() else target, **options)
    elif not recursive:
        raise IsADirectoryError(f"{source} is a folder. Pass recursive=True to take all that it holds.")
    elif target.is_relative_to(source) and target.samestore(source):
        raise shutil.SameFileError(f"{target} lies within {source}. Choose a place outside of it.")
    else:
        folder = source.fs.info(source.path)["name"].rstrip("/")  # as the store spells it
        for name in source.fs.find(folder):
            if not name.endswith("/"):  # which is how S3's console marks a folder
                below = name.removeprefix(f"{folder}/")
                _copy_file(source / below, target / below, **options)


def remove(source: ObjectStoragePath) -> None:
    """A remote store's `rm` would take [, * and ? in the name for a pattern, and delete what matches it."""
    if not source.is_dir():
        source.fs.rm_file(source.path)
    elif source.protocol in LOCAL or not has_magic(source.path):
        source.fs.rm(source.path, recursive=True)
    else:
        for name in source.fs.find(source.path):
            source.fs.rm_file(name)


def _copy_file(source: ObjectStoragePath, target: ObjectStoragePath, **options: Any) -> None:
    if target.protocol in LOCAL:
        target.parent.mkdir(parents=True, exist_ok=True)
    if not source.samestore(target):
        with source.open("rb") as reading, target.open("wb") as writing:
            shutil.copyfileobj(reading, writing)
    elif source.resolve().path == target.resolve().path:
        raise shutil.SameFileError(f"{source} cannot be copied onto itself. Choose another target.")
    else:
        source.fs.cp_file(source.path, target.path, **options)

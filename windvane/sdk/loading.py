"""Executes a DAG file: to run one of its tasks, or to describe it to the servers."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

from windvane.sdk import users_modules
from windvane.sdk.definitions import scope
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.definitions.origin import blaming, is_users_file
from windvane.sdk.describing import describe_dag
from windvane.sdk.import_errors import explain
from windvane.spec import ParsedFile


def load_dags(path: Path) -> dict[str, DAG]:
    """Execute the file's current source. Its DAGs are those of its `with` blocks and its globals."""
    return _execute(path.absolute(), traces_lines=False)


def describe_file(path: Path) -> ParsedFile:
    """Execute the file in this process, which should be thrown away afterwards. Never raises."""
    path = path.absolute()
    already_read = len(users_modules.files_read)
    try:
        dags, error = tuple(map(describe_dag, _execute(path, traces_lines=True).values())), None
    except BaseException as failure:
        dags, error = (), explain(failure, path)
    sources = set(users_modules.files_read[already_read:])
    return ParsedFile(
        dags=dags, error=error, libraries=_libraries(sources), helpers=tuple(sorted(sources - {str(path)}))
    )


def _execute(path: Path, *, traces_lines: bool) -> dict[str, DAG]:
    users_modules.import_from_source()
    # The prefix keeps a file called email.py from replacing the real module.
    name = "dag_file__" + "".join(letter if letter.isalnum() else "_" for letter in path.stem)
    loader = users_modules.SourceOnlyLoader(name, str(path))
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader, origin=str(path)))
    module.__file__ = str(path)
    file = scope.DagFile(str(path), traces_lines=traces_lines)
    with scope.executing(file):
        loader.exec_module(module)
    # type() leaves lazy proxies alone, where isinstance() would ask them for their __class__.
    dags = _by_id([*file.dags, *(value for value in vars(module).values() if issubclass(type(value), DAG))])
    for dag in dags.values():
        for task in dag.tasks:
            task.set_xcomargs_dependencies()  # for template fields that were assigned after construction
    return dags


def _by_id(found: Iterable[DAG]) -> dict[str, DAG]:
    dags: dict[str, DAG] = {}
    for dag in found:
        if (first := dags.setdefault(dag.dag_id, dag)) is not dag:
            with blaming(dag.origin):
                raise ValueError(
                    f"Another DAG has the id {dag.dag_id!r} ({first.origin}). Rename one of them."
                )
    return dags


def _libraries(sources: Iterable[str]) -> tuple[str, ...]:
    """The installed modules that these files name and that are now loaded, whoever loaded them first."""
    named = {name for source in sources for name in _imports(source)}
    return tuple(sorted(filter(_is_library, named)))


def _imports(source: str) -> Iterator[str]:
    with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):  # Executing it told why.
        for node in ast.walk(ast.parse(Path(source).read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _is_library(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return isinstance(file, str) and not is_users_file(file)

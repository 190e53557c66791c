"""A digest of the code behind a result, since code being written changes more than its version."""

import ast
import hashlib
import inspect
import secrets
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import util
from pathlib import Path


def code_digest(classes: Iterable[type]) -> str:
    """Covers `ite`, the classes' whole packages, and any code under development that they import.

    Installed libraries that they import are left out. A class with no file, as in a notebook, gives
    a digest that never repeats.
    """
    seen: set[Path] = set()
    waiting: list[Path] = []
    for cls in classes:
        for base in cls.__mro__:
            package = base.__module__.partition(".")[0]
            if package == "ite" or package in sys.stdlib_module_names:
                continue
            try:
                waiting += [Path(inspect.getfile(base)), *_files(package)]
            except (OSError, TypeError):
                return secrets.token_hex(16)
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            for package in _imported(path):
                waiting += [file for file in _files(package) if not _installed(file)]
    return _own_digest() + _digest(seen)


@cache
def _own_digest() -> str:
    return _digest(file for package in ("ite.core", "ite.plugins") for file in _files(package))


def _digest(paths: Iterable[Path]) -> str:
    """By content alone, so that a checkout may move."""
    pieces = sorted(hashlib.sha256(_read(path)).digest() for path in paths)
    return hashlib.sha256(b"".join(pieces)).hexdigest()


def _files(package: str) -> list[Path]:
    try:
        spec = util.find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is not None and (folders := spec.submodule_search_locations):
        return [file for folder in folders for file in Path(folder).rglob("*.py")]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def _imported(path: Path) -> Iterator[str]:
    """The packages that a file imports anywhere, but for `ite` and installed ones."""
    for package in _packages_in(_read(path)) - {"ite", *sys.stdlib_module_names}:
        origin = getattr(sys.modules.get(package), "__file__", None)
        if origin is None or not _installed(Path(origin)):
            yield package


@cache
def _packages_in(source: bytes) -> frozenset[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return frozenset()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return frozenset(name.partition(".")[0] for name in names)


def _installed(path: Path) -> bool:
    folders = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    return any(path.is_relative_to(folder) for folder in folders)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""

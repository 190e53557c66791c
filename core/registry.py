"""Names for parts, learners, models, presets and data sets, gathered from installed packages."""

import inspect
import re
import sys
import threading
import traceback
from collections.abc import Callable, Collection
from importlib import metadata
from typing import Any, TypeVar

import attrs
import pluggy

from ite.core.errors import IteError, unknown, warn

OWN_PACKAGE = "itekit"

KINDS = (
    "representation",
    "head",
    "balancer",
    "regularizer",
    "weighting",
    "input-stage",
    "sampler",
    "optimiser",
    "schedule",
    "learner",
    "dataset",
    "metric",
    "outcome",
    "treatment",
    "identification",
    "check",
    "encoder",
    "model",
    "preset",
)
INTERFACES: dict[str, type] = {}
"""By kind. Each interface declares itself, so that the registry imports none of them."""

# These interfaces' values are registered, where the others' classes are.
_KIND_OF_VALUES = {"learner": "model", "preset": "preset"}
Class = TypeVar("Class", bound=type)

hookimpl = pluggy.HookimplMarker("ite")


def interface(kind: str) -> Callable[[Class], Class]:
    """Mark the class that everything of one of `KINDS` derives from."""

    def declare(cls: Class) -> Class:
        INTERFACES[kind] = cls
        return cls

    return declare


def interface_of(cls: Any) -> str | None:
    """The kind of a class that is, or derives from, one of the interfaces."""
    kinds = (k for k, base in INTERFACES.items() if isinstance(cls, type) and issubclass(cls, base))
    return next(kinds, None)


class _Hooks:
    @pluggy.HookspecMarker("ite")
    def ite_register(self, registry: "Registry") -> None:
        """Call `registry.add` for each thing that the package offers."""


@attrs.frozen(kw_only=True)
class Entry:
    kind: str
    name: str
    package: str
    version: str
    summary: str
    value: Any


@attrs.frozen
class _Deferred:
    package: tuple[str, str]
    kinds: Collection[str]
    register: Callable[["Registry"], None]


class Registry:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], Entry] = {}
        self._package = ("local", "")
        self._waiting: dict[str, tuple[metadata.EntryPoint, list[str]]] = {}
        self._deferred: _Deferred | None = None

    def add(self, name: str, value: Any, summary: str | None = None) -> None:
        """Register a class of part, learner or data set, or a model (a learner) or a preset.

        `summary` defaults to the first line of the docstring. Of two namesakes, the first stays.
        """
        if not re.fullmatch(r"[A-Za-z0-9][\w+-]*", name):
            raise IteError(f"The name {name!r} may hold only letters, digits, +, _ and -.")
        package, version = self._package
        entry = Entry(
            kind=_kind(value),
            name=name,
            package=package,
            version=version,
            summary=summary or (inspect.getdoc(value) or "").partition("\n")[0],
            value=value,
        )
        first = self._entries.get((entry.kind, name))
        # In a notebook, running a cell again defines the same part anew.
        if first is None or first.package == package == "local":
            self._entries[entry.kind, name] = entry
        else:
            warn(
                f"Both {first.package} and {package} offer the {entry.kind} {name!r}; the one "
                f"from {first.package} is used. Uninstall one package, or have it renamed."
            )

    def defer(self, kinds: Collection[str], register: Callable[["Registry"], None]) -> None:
        """For the built-in things that need torch, which takes seconds to import.

        They are added once it is imported anyway, or one of their `kinds` is searched.
        """
        self._deferred = _Deferred(self._package, kinds, register)

    def load_deferred(self) -> None:
        with _lock:
            deferred, self._deferred = self._deferred, None
            if deferred is not None:
                earlier, outer, self._package = dict(self._entries), self._package, deferred.package
                try:
                    deferred.register(self)
                except BaseException:
                    # A notebook goes on after an interruption, and will ask again.
                    self._entries, self._deferred = earlier, deferred
                    raise
                finally:
                    self._package = outer
                # The default model is among them, and heads its list.
                later = {key: entry for key, entry in self._entries.items() if key not in earlier}
                self._entries = later | earlier

    def entries(self, kind: str | None = None) -> list[Entry]:
        if kind is not None and kind not in KINDS:
            raise unknown("kind", kind, KINDS)
        kinds = KINDS if kind is None else (kind,)
        if self._deferred is not None and any(each in self._deferred.kinds for each in kinds):
            self.load_deferred()
        return [entry for each in kinds for entry in self._entries.values() if entry.kind == each]

    def get(self, kind: str, name: str) -> Any:
        return self.entry(kind, name).value

    def entry(self, kind: str, name: str) -> Entry:
        if (kind, name) in self._entries:
            return self._entries[kind, name]
        entries = self.entries(kind)
        for entry in sorted(entries, key=lambda entry: entry.name != name):
            if entry.name.lower() == name.lower():
                return entry
        error = unknown(kind, name, [entry.name for entry in entries])
        raise IteError(f"{error} If a plugin offers it, install that plugin.")

    def find(self, value: Any) -> Entry | None:
        """The entry of a class, or of a model equal to `value`."""
        return next((entry for entry in self._entries.values() if entry.value == value), None)

    def load(self, point: metadata.EntryPoint) -> None:
        """Add one package's offers: all of them or, with a warning, none.

        A package that uses `ite` while it is being imported may not be whole yet. If it fails then,
        it waits for `load_waiting`.
        """
        self.load_deferred()
        before, outer = dict(self._entries), self._package
        self._package = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        try:
            manager = pluggy.PluginManager("ite")
            manager.add_hookspecs(_Hooks)
            manager.register(point.load())
            manager.check_pending()
            if not manager.hook.ite_register.get_hookimpls():
                raise IteError("it has no function ite_register marked with @ite.hookimpl")
            manager.hook.ite_register(registry=self)
        except (Exception, SystemExit) as error:
            if self._package[0] == OWN_PACKAGE:
                raise
            self._entries = before
            if unfinished := _being_imported(point):
                self._waiting[point.value] = point, unfinished
                return
            warn(
                f"The plugin {self._package[0]} failed to load and is skipped "
                f"({type(error).__name__}: {error}). Update or uninstall it."
            )
        finally:
            self._package = outer

    def load_waiting(self) -> None:
        """Try again the packages whose import has moved on."""
        for key, (point, unfinished) in list(self._waiting.items()):
            if _being_imported(point) != unfinished and key in self._waiting:
                del self._waiting[key]
                self.load(point)


def _being_imported(point: metadata.EntryPoint) -> list[str]:
    """The modules of the entry point's package whose top-level code is running now."""
    package = point.module.partition(".")[0]
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    names = (f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name == "<module>")
    return [name for name in names if name.partition(".")[0] == package]


def _kind(value: Any) -> str:
    if (kind := interface_of(type(value))) in _KIND_OF_VALUES:
        return _KIND_OF_VALUES[kind]
    if (kind := interface_of(value)) not in (None, "preset") and attrs.has(value):
        return str(kind)
    bases = [kind.title() for kind in KINDS if kind not in _KIND_OF_VALUES.values()]
    raise IteError(
        f"Cannot register {value!r}. Give an attrs class derived from one of {', '.join(bases)}, "
        "a learner or a preset."
    )


_shared: Registry | None = None
_lock = threading.RLock()


def registry() -> Registry:
    """The registry of this process, loaded on first use from the entry-point group `ite`."""
    global _shared
    with _lock:
        if _shared is None:
            # Set before loading, so that a plugin may look up what was registered before it.
            _shared = Registry()
            points = metadata.entry_points(group="ite")
            for point in sorted(points, key=lambda p: (not _is_own(p), p.value)):
                _shared.load(point)
        if "torch" in sys.modules:
            _shared.load_deferred()
        _shared.load_waiting()
        return _shared


def register(name: str, value: Any, summary: str | None = None) -> None:
    """Name a part or model in this process only. Packages use the `ite_register` hook."""
    registry().load_deferred()
    registry().add(name, value, summary)


def _is_own(point: metadata.EntryPoint) -> bool:
    return point.dist is not None and point.dist.name == OWN_PACKAGE


def lookup(kind: str, name: str) -> Any:
    """What `ite list KIND` calls `name`: a class to construct, or a model or preset to use."""
    return registry().get(kind, name)

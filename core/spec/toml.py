"""Spec files. `Learner` reads and writes itself with these, so its type is not named here."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ite.core import limits
from ite.core.errors import IteError
from ite.core.files import PathLike
from ite.core.registry import INTERFACES, OWN_PACKAGE, Entry, registry
from ite.core.spec.codec import decode, encode
from ite.core.spec.upgrade import FORMAT, upgrade


def to_data(learner: object) -> dict[str, Any]:
    """Every option is written, so that a later change of defaults cannot change a saved spec."""
    used: list[Entry] = []
    data = encode(learner, used)
    plugins = {e.package: e.version for e in used if e.package not in (OWN_PACKAGE, "local")}
    return {"format": FORMAT, **data, **({"plugins": plugins} if plugins else {})}


def from_data(data: dict[str, Any]) -> Any:
    data = dict(data)
    version, plugins = data.pop("format", FORMAT), data.pop("plugins", {})
    if type(version) is not int or version < 1 or not isinstance(plugins, dict):
        raise IteError("`format` must be a whole number from 1, and `plugins` a table of versions.")
    if version > FORMAT:
        raise IteError(
            f"The spec is in format {version}, newer than this ite's {FORMAT}. Upgrade ite."
        )
    data.setdefault("type", "network")
    try:
        learner = decode(upgrade(data, version), INTERFACES["learner"])
    except IteError as error:
        missing = sorted(set(plugins) - {entry.package for entry in registry().entries()})
        if not missing:
            raise
        raise IteError(
            f"This model needs the plugin {', '.join(missing)}, which is not installed here. "
            "Install it and try again."
        ) from error
    learner.check()
    return learner


def to_toml(learner: object) -> str:
    return tomli_w.dumps(to_data(learner))


def from_toml(text: str) -> Any:
    if len(text) > limits.MAX_SPEC_BYTES:
        raise IteError(f"A spec may be at most {limits.MAX_SPEC_BYTES:,} bytes long.")
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IteError(f"The spec is not valid TOML: {error}. Mend that line.") from error
    if not data:
        raise IteError("The spec is empty. Make one with `ite compose -o spec.toml`.")
    return from_data(data)


def read_spec(path: PathLike) -> Any:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return from_toml(file.read(limits.MAX_SPEC_BYTES + 1))
    except OSError as error:
        raise IteError(f"Cannot read the spec {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise IteError(f"The spec {path} is not UTF-8 text. Save it as UTF-8.") from error
    except IteError as error:
        raise IteError(f"{path}: {error}") from error

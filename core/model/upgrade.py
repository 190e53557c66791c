"""Bringing an older model file's manifest up to the current format. No other code knows of one."""

from typing import Any

from ite.core.question.words import Labels
from ite.core.registry import registry
from ite.core.stats.findings import codec

FORMAT = 2


def upgrade(manifest: dict[str, Any]) -> dict[str, Any]:
    return _from_1(manifest) if manifest["format"] == 1 else manifest


def _from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    schema, summary = manifest["schema"], manifest["summary"]
    # The earliest files compare arms, on a number or a yes/no outcome, and do not say so.
    kind = "yes-no" if summary["binary"] else "number"
    schema.setdefault("question", {"outcome": {"type": kind}, "design": {"type": "arms"}})
    if "measure" not in summary:
        labels = codec.decode(summary["labels"], Labels)
        arms, known = registry().get("design", "arms")(), summary["known_propensity"]
        summary["measure"] = codec.encode(registry().get("outcome", kind)().measure(labels))
        summary["premises"] = codec.encode(arms.premises(labels, known_propensity=known))
    return {"background": None, "advice": {}} | manifest

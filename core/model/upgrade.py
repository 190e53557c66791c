"""Bringing an older model file's manifest up to the current format. No other code knows of one."""

from typing import Any

from ite.core import codec
from ite.core.sampling import ALPHA
from ite.core.tables.schema import Schema

FORMAT = 2


def upgrade(manifest: dict[str, Any]) -> dict[str, Any]:
    return _from_1(manifest) if manifest["format"] == 1 else manifest


def _from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    schema, summary = manifest["schema"], manifest["summary"]
    # The earliest files compare arms, on a number or a yes/no outcome, and do not say so.
    outcome = {"type": "yes-no" if summary["binary"] else "number"}
    old = schema.get("question", {"outcome": outcome, "design": {"type": "arms"}})
    design, plain = old["design"], {"type": "unconfounded"}
    if design["type"] == "dose":
        stages = {"treatment": design, "identification": plain}
        points = summary["curves"][0]["traces"][0]["points"]
        manifest["state"]["band"] = [summary["curves"][0]["places"], [p["se"] for p in points]]
    else:
        # A plugin's design is now an identification of the same name.
        stages = {
            "treatment": {"type": "arms"},
            "identification": design | plain if design["type"] == "arms" else design,
        }
    schema["question"] = {"outcome": old["outcome"], **stages, "columns": schema.pop("roles", [])}
    familiar = {each["name"]: each for each in schema.pop("familiar", [])}
    for covariate in schema["covariates"]:
        # With no record of how many rows were rare, only a column of nothing else is remarked on.
        seen = familiar.get(covariate["name"], {"share": 0.9 * covariate.get("pooled", 0)})
        covariate["share"] = seen["share"]
        if seen.get("limits"):
            covariate["support"] = dict(
                zip(("lowest", "low", "high", "highest"), seen["limits"], strict=True)
            )
    profiles, sketch = schema.pop("profiles", []), schema.pop("sketch", None)
    read = codec.decode(schema, Schema, "schema")
    words = read.question.premises(read.labels, known_propensity=summary["known_propensity"])
    summary.setdefault("measure", codec.encode(read.question.outcome.measure(read.labels)))
    summary.setdefault("premises", codec.encode(words))["condition"] = words.condition
    arms = [summary["arms"][label] for label in read.arm_names[1:]]
    advice = {key: summary.get(key) for key in ("policy", "budgets")}
    advice["rankings"] = [arm["ranking"] for arm in arms]
    return (
        {"background": None, "shares": None, "further": []}
        | manifest
        | {
            "goal": summary["goal"],
            "errors": [arm["row_error"] for arm in arms if arm["row_error"]],
            "flat": all((arm["heterogeneity_p"] or 0) >= ALPHA for arm in arms),
            "advice": {"higher" if summary["goal"]["higher_is_better"] else "lower": advice},
            "profiles": profiles,
            "sketch": sketch,
        }
    )

"""Bringing an older spec up to the current format. No other code knows of one."""

from typing import Any

FORMAT = 2

# Format 1 trained as the papers do. A hand-written spec may leave any of these out.
_TRAINING_1 = {
    "input_stage": "plain",
    "constant_start": False,
    "effect_stage": False,
    "undersmooth": False,
    "learning_rate": 1e-3,
    "optimiser": "adam",
    "smallest_batch": 128,
    "averaging": 0.0,
    "validate_on_folds": False,
    "patience": 20,
}
_AUTO_1 = {"terms", "trees", "one-score", "three-scores", "embedded"}


def upgrade(data: Any, version: int) -> Any:
    return _from_1(data) if version == 1 else data


def _from_1(data: Any) -> Any:
    if isinstance(data, list):
        return [_from_1(item) for item in data]
    if not isinstance(data, dict):
        return data
    data = {key: _from_1(item) for key, item in data.items()}
    if data.get("type") == "network" and isinstance(training := data.get("training", {}), dict):
        data["training"] = _TRAINING_1 | training
    if data.get("type") == "stack" and isinstance(names := data.get("candidates"), dict):
        data.pop("rein", None)
        # Only `auto` got a further candidate for noisy outcomes.
        noisy = ["smooth"] if names.keys() - {"smooth"} == _AUTO_1 else []
        data = {"direct": {}, "formulas": [], "noisy": noisy} | data
    return data

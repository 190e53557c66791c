"""A fitted model's state, taken apart into JSON, arrays and texts, and put together again."""

import math
from typing import Any

import attrs
import numpy as np

from ite.core.errors import IteError


@attrs.frozen
class Packer:
    """In the JSON, {"$array": NAME} and {"$bytes": NAME} stand for what is held here."""

    arrays: dict[str, np.ndarray] = attrs.field(factory=dict)
    texts: dict[str, bytes] = attrs.field(factory=dict)

    def pack(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            self.arrays[name := str(len(self.arrays))] = np.require(value, requirements="C")
            return {"$array": name}
        if isinstance(value, bytes):
            self.texts[name := f"text/{len(self.texts)}.txt"] = value
            return {"$bytes": name}
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, list | tuple):
            return [self.pack(item) for item in value]
        if isinstance(value, dict) and all(type(k) is str and k[:1] != "$" for k in value):
            return {key: self.pack(item) for key, item in value.items()}
        raise IteError(
            f"This model's state holds a {type(value).__name__}, which cannot be saved without "
            "pickle. A state may hold JSON values, numeric arrays and bytes, under text keys "
            "that do not start with $."
        )

    def unpack(self, data: Any) -> Any:
        """Each array or text is handed out once, so a small file cannot become a huge model."""
        match data:
            case {"$array": name}:
                return self.arrays.pop(name)
            case {"$bytes": name}:
                return self.texts.pop(name)
            case {"$float": text}:
                return float(text)
            case dict():
                return {key: self.unpack(item) for key, item in data.items()}
            case list():
                return [self.unpack(item) for item in data]
        return data

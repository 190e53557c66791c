"""Named sets of options, such as a paper's exact settings."""

from collections.abc import Mapping
from typing import Any

import attrs

from ite.core.registry import interface


@interface("preset")
@attrs.frozen(kw_only=True)
class Preset:
    """Options as `--set` takes them: for models by name, and `networks` for other networks."""

    models: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    networks: Mapping[str, Any] = attrs.field(factory=dict)

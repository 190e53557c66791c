"""Named sets of options, such as a paper's exact settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ite.core.registry import interface
from ite.core.spec.overrides import options_of


@interface("preset")
@attrs.frozen(kw_only=True)
class Preset:
    """Options as `--set` takes them: for models by name, and `networks` for other networks.

    `swaps` has (key, from, to), for options that change only where they have a default's value.
    """

    models: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    networks: Mapping[str, Any] = attrs.field(factory=dict)
    swaps: Sequence[tuple[str, Any, Any]] = ()

    def swapped(self, learner: object) -> dict[str, Any]:
        """The options of `learner` that `swaps` changes."""
        return {
            option.key: new
            for option in options_of(learner)
            for key, old, new in self.swaps
            if option.value == old and option.matches(key)
        }

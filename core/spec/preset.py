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

    `swaps` has pairs of them: a network that has all the first gets the second. Where a pair
    names one option, each part is judged alone.
    """

    models: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    networks: Mapping[str, Any] = attrs.field(factory=dict)
    swaps: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]] = ()

    def swapped(self, network: object) -> dict[str, Any]:
        options, changes = list(options_of(network)), dict[str, Any]()
        for found, wanted in self.swaps:
            if len(found) == 1 and found.keys() == wanted.keys():
                ((key, old),) = found.items()
                changes |= {
                    o.key: wanted[key] for o in options if o.matches(key) and o.value == old
                }
            elif all([o.value for o in options if o.matches(k)] == [v] for k, v in found.items()):
                changes |= wanted
        return changes

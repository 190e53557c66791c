"""A trained network: its weights as arrays, and its predictions."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor

from ite.core import limits
from ite.core.errors import IteError, unknown
from ite.core.learner import Fitted, State
from ite.core.network.assembly import Network, Shape
from ite.core.network.history import LossCurves
from ite.core.network.layers import Column
from ite.core.network.machine import fastest_products, plain_defaults, tuned
from ite.core.network.parts import TreatmentHead
from ite.core.network.scaling import Scaling
from ite.core.network.wiring import Wiring
from ite.core.study import Floats

_DRAWS = 10
# Rows are predicted in chunks whose widest layer has about this many cells, to stay in cache.
_CHUNK_CELLS = 500_000


@attrs.frozen(kw_only=True, eq=False)
class FittedNetwork(Fitted):
    """Members' weights, stacked. It predicts on the CPU wherever it was trained.

    `curves` has each member's stages. A model file leaves them out.
    """

    spec: Wiring
    shape: Shape
    weights: dict[str, Floats]
    scaling: Scaling
    curves: tuple[tuple[LossCurves, ...], ...] = ()

    @classmethod
    def join(cls, models: Sequence[Self]) -> Self:
        first = models[0]
        weights = {k: np.concatenate([m.weights[k] for m in models]) for k in first.weights}
        scaling = Scaling.join([model.scaling for model in models])
        curves = tuple(member for model in models for member in model.curves)
        return attrs.evolve(first, weights=weights, scaling=scaling, curves=curves)

    @classmethod
    def from_state(cls, spec: Wiring, state: State) -> Self:
        scaling = Scaling(**state["scaling"])
        saved = state["shape"].get("columns", ())
        columns = tuple(Column(**c | {"positions": tuple(c["positions"])}) for c in saved)
        continuous = tuple(state["shape"].get("continuous", ()))
        shape = Shape(**state["shape"] | {"columns": columns, "continuous": continuous})
        members = len(scaling.y_scale)
        expected = [(members, 1, shape.inputs + shape.direct)] * 2 + [(members, 1)] * 2
        sizes_agree = [value.shape for value in attrs.astuple(scaling)] == expected
        described = shape.described
        sizes_agree &= described == list(range(min(len(described), shape.inputs)))
        sizes_agree &= all(position in range(shape.inputs) for position in shape.continuous)
        if not (sizes_agree and members <= limits.MAX_FOLDS and shape.arms <= limits.MAX_ARMS):
            raise ValueError("the network's sizes do not agree")
        return cls(spec=spec, shape=shape, weights=dict(state["weights"]), scaling=scaling)

    def state(self) -> State:
        scaling = attrs.asdict(self.scaling)
        return {"shape": attrs.asdict(self.shape), "weights": self.weights, "scaling": scaling}

    def outcomes(self, x: Floats) -> Floats:
        return self._in_chunks(x, lambda rows: self._outcomes(rows).mean(axis=0), axis=0)

    def members(self, x: Floats) -> Floats:
        return self._in_chunks(x, self._outcomes, axis=1)

    def propensity(self, x: Floats) -> Floats:
        """(n, arms) by the first propensity head. After gradient reversal it is not calibrated."""
        names = [k for k, head in self.spec.heads.items() if isinstance(head, TreatmentHead)]
        if not names:
            raise IteError("This network has no propensity head.")
        return self._in_chunks(x, lambda rows: self._head(rows, names[0]).mean(axis=0), axis=0)

    def features(self, x: Floats, name: str | None = None, member: int = 0) -> Floats:
        """(n, width): the representation `name`; without one, all that the arms' heads share."""
        spec = self.spec
        if name is not None and name not in spec.representations:
            raise unknown("representation", name, spec.representations)
        head = spec.heads[spec.outcome_head]
        names = [name] if name else spec.reads(head) or head.arm_reads
        self._require(member)

        def compute(rows: Tensor) -> Floats:
            features = self._network.represent(rows, None)[0]
            return torch.cat([features[each][member] for each in names], dim=-1).numpy()

        # No representation reads a dose.
        x = np.pad(x, ((0, 0), (0, self.shape.inputs + self.shape.direct - x.shape[1])))
        return self._in_chunks(x, compute, axis=0)

    def channels(self, x: Floats, name: str | None = None, member: int = 0) -> Floats:
        """(n, arms, channels) by a head: the outcome or the arm's chance, then its extra ones."""
        name = name or self.spec.outcome_head
        if name not in self.spec.heads:
            raise unknown("head", name, self.spec.heads)
        if x.shape[1] < self.shape.inputs + self.shape.direct:
            raise IteError("This network's heads need a dose. Ask for `outcomes(X, doses=...)`.")
        head, network = self.spec.heads[name], self._network
        self._require(member)
        centre, scale = self.scaling.y_centre[member].item(), self.scaling.y_scale[member].item()

        def compute(rows: Tensor) -> Floats:
            first = self._head(rows, name)[member, ..., None]
            if isinstance(head, TreatmentHead):
                return first
            features = network.represent(rows, None)[0]
            outputs = network.outputs(features, name)
            extras = [head.extra_channels(output, centre, scale)[member] for output in outputs]
            return np.concatenate([centre + scale * first, torch.stack(extras, 1).numpy()], axis=2)

        return self._in_chunks(x, compute, axis=0)

    def _require(self, member: int) -> None:
        if member not in range(members := len(self.scaling.y_scale)):
            raise IteError(f"member must be from 0 to {members - 1}, but is {member!r}.")

    @cached_property
    def _network(self) -> Network:
        # A damaged file cannot ask for much more memory than the weights it holds.
        most = 4 * sum(value.size for value in self.weights.values()) + 10_000
        with plain_defaults():
            network = Network(self.spec, self.shape, [0] * len(self.scaling.y_scale), most)
            network.load_state_dict({k: torch.tensor(v) for k, v in self.weights.items()})
        return network.eval()

    def _in_chunks(self, x: Floats, compute: Callable[[Tensor], Floats], axis: int) -> Floats:
        members = len(self.scaling.y_scale)
        size = max(_CHUNK_CELLS // (members * max(self._network.widest, 32)), 16)
        results = []
        weights = sum(value.size for value in self.weights.values())
        with tuned(torch.device("cpu")), torch.no_grad(), fastest_products(weights, size):
            for start in range(0, max(len(x), 1), size):
                rows = torch.tensor(np.ascontiguousarray(x[start : start + size], np.float32))
                scaled = self.scaling.covariates(rows.repeat(members, 1, 1), self.spec.training)
                results.append(compute(scaled))
        return np.concatenate(results, axis=axis)

    def _outcomes(self, x: Tensor) -> Floats:
        return self.scaling.original_units(self._head(x, self.spec.outcome_head))

    def _head(self, x: Tensor, name: str) -> Floats:
        network = self._network
        features, latents = network.represent(x, None)
        if not latents:
            return network.predict(features, name).double().numpy()
        # Every row gets the same draws, so its prediction repeats and ignores its neighbours.
        generator = torch.Generator().manual_seed(0)
        draws = []
        for _ in range(_DRAWS):
            features, _ = network.represent(
                x, lambda like: torch.randn(like.shape[-1], generator=generator)
            )
            draws.append(network.predict(features, name))
        return torch.stack(draws).mean(dim=0).double().numpy()

"""Building a spec's modules, and running them."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor, nn

from ite.core import limits
from ite.core.errors import IteError
from ite.core.network.batch import Batch, Latent, Pass
from ite.core.network.context import Context
from ite.core.network.inputs import INPUT_STAGE
from ite.core.network.layers import Allowance, Builder, Column, Departures
from ite.core.network.parts import Head, TreatmentHead
from ite.core.network.phases import covered
from ite.core.network.wiring import Wiring
from ite.core.study import Study

DIRECT = "(direct)"
"""Among the features, the columns that go straight to the outcome heads."""

# Enough rows to tell a column with two values from one with more.
_LOOKED_AT = 2000

Noise = Callable[[Tensor], Tensor]
"""Standard normal draws that broadcast to the given (members, rows, width) tensor."""


@attrs.frozen(kw_only=True)
class Shape:
    """What a network needs to know of a study in order to be built.

    `columns` describes the first inputs. Any others are plain numbers. After the `inputs` come
    `direct` more, as in `Study`. `continuous` has the inputs with more than two values.
    """

    inputs: int
    arms: int
    binary: bool
    columns: tuple[Column, ...] = ()
    direct: int = 0
    continuous: tuple[int, ...] = ()

    @classmethod
    def of(cls, study: Study) -> Self:
        positions = defaultdict(list)
        for position, feature in enumerate(study.features[: study.x.shape[1]]):
            positions[feature.column].append(position)
        columns = tuple(
            Column(
                name=name,
                category=any(study.features[i].kind == "level" for i in own),
                positions=tuple(own),
            )
            for name, own in positions.items()
        )
        inputs = study.x.shape[1] - study.direct
        x = study.x[:: len(study) // _LOOKED_AT + 1, :inputs]
        between = (x > x.min(axis=0)) & (x < x.max(axis=0))
        return cls(
            inputs=inputs,
            arms=study.arms,
            binary=study.binary,
            columns=columns,
            direct=study.direct,
            continuous=tuple(np.flatnonzero(between.any(axis=0)).tolist()),
        )

    @property
    def described(self) -> list[int]:
        return sorted(position for column in self.columns for position in column.positions)


def _numbers(start: int, stop: int) -> tuple[Column, ...]:
    return tuple(Column(name=f"x{i}", positions=(i,)) for i in range(start, stop))


def _widened(columns: Sequence[Column], sources: Sequence[int]) -> tuple[Column, ...]:
    """With the positions of all the inputs that were made of each."""
    made = defaultdict(list)
    for position, source in enumerate(sources):
        made[source].append(position)
    return tuple(
        attrs.evolve(column, positions=tuple(i for own in column.positions for i in made[own]))
        for column in columns
    )


def generators(seeds: Sequence[int], *names: str) -> list[torch.Generator]:
    """A stream for each member and name, so that adding a part changes no other part's draws."""
    keys = [[seed, zlib.crc32(name.encode())] for seed in seeds for name in names]
    states = (np.random.SeedSequence(key).generate_state(1)[0] for key in keys)
    return [torch.Generator().manual_seed(int(state)) for state in states]


class Network(nn.Module):
    """The representations and heads of a spec, for several members.

    Equal representations are built as one module with more members, so that each layer of theirs
    is one matrix product. `groups` lists the names that each such module serves.
    """

    _owners: Tensor

    def __init__(
        self, spec: Wiring, shape: Shape, seeds: Sequence[int], most: int = limits.MAX_PARAMETERS
    ) -> None:
        super().__init__()
        self.spec, self.shape = spec, shape
        self._allowance = Allowance(most)
        self.context = Context(seeds)
        self._columns = shape.columns + _numbers(len(shape.described), shape.inputs)
        stage, builder = spec.input_stage, self.builder(seeds, INPUT_STAGE)
        self.input_stage = stage.build(shape.inputs, builder)
        sources = [*range(shape.inputs), *stage.added(builder)]
        self.register_buffer("_owners", torch.tensor(sources, dtype=torch.long), persistent=False)
        self.groups = _equal_representations(spec)
        self.widths: dict[str, int] = {}
        self.representations = nn.ModuleList()
        for names in self.groups:
            part = spec.representations[names[0]]
            inputs = self.widths[part.after] if part.after else len(sources)
            columns = _numbers(0, inputs) if part.after else _widened(self._columns, sources)
            builder = attrs.evolve(self.builder(seeds, *names), columns=columns)
            module = part.build(inputs, builder).eval()
            with torch.no_grad():
                probe = module(torch.zeros(len(seeds) * len(names), 2, inputs))
            width = (probe.mean if isinstance(probe, Latent) else probe).shape[-1]
            self.widths |= dict.fromkeys(names, width)
            self.representations.append(module)
        self.heads = nn.ModuleList(
            head.build(self._inputs(name, head), self.builder(seeds, f"head {name}"))
            for name, head in spec.heads.items()
        )
        self.departures = None
        # With a dose the arms are its intervals, and departures between those would be jumps.
        if spec.starts_constant and shape.arms > 1 and not shape.direct:
            name = spec.outcome_head
            probe = torch.zeros(len(seeds), 2, self._inputs(name, spec.heads[name]))
            with torch.no_grad():
                channels = self.head(name).eval()(probe, 0).shape[-1]
            self.departures = Departures(len(seeds), shape.arms, channels)

    def builder(self, seeds: Sequence[int], *names: str) -> Builder:
        return Builder(
            arms=self.shape.arms,
            binary=self.shape.binary,
            generators=generators(seeds, *names),
            allowance=self._allowance,
            init=self.spec.training.init,
            columns=self._columns,
            continuous=self.shape.continuous,
            context=self.context,
            direct=self.shape.direct,
        )

    @property
    def widest(self) -> int:
        """The most features that a row has, after the input stage or any representation."""
        return max(len(self._owners), *self.widths.values())

    def head(self, name: str) -> nn.Module:
        return self.heads[list(self.spec.heads).index(name)]

    def from_matrices(self, summarise: Callable[[list[Tensor]], Tensor]) -> dict[str, Tensor]:
        """`summarise` of `Representation.matrices`, for each representation of the covariates.

        `summarise` keeps the member axis first. Representations without weights are left out.
        """
        results: dict[str, Tensor] = {}
        for names, module in zip(self.groups, self.representations, strict=True):
            part = self.spec.representations[names[0]]
            if part.after is None and (matrices := part.matrices(module)):
                results |= zip(names, _ungroup(summarise(matrices), len(names)), strict=True)
        return results

    def by_covariate(self, values: Tensor) -> Tensor:
        """Sum (members, inputs) over the inputs that the input stage made of each covariate."""
        if len(self._owners) == self.shape.inputs:
            return values
        return values.new_zeros(len(values), self.shape.inputs).index_add(1, self._owners, values)

    def label(self, key: str) -> str:
        """A key of `state_dict` in the spec's own names, such as "confounders.0.weight"."""
        if key.startswith("departures."):
            return f"{self.spec.outcome_head}.{key}"
        if key.startswith("input_stage."):
            return key.replace("input_stage", INPUT_STAGE, 1)
        kind, position, rest = key.split(".", 2)
        names = list(self.spec.heads) if kind == "heads" else [group[0] for group in self.groups]
        return f"{names[int(position)]}.{rest}"

    def represent(
        self, x: Tensor, noise: Noise | None
    ) -> tuple[dict[str, Tensor], dict[str, Latent]]:
        """Features by name for (members, rows, d) covariates; without `noise`, latents' means."""
        features: dict[str, Tensor] = {}
        latents: dict[str, Latent] = {}
        if self.shape.direct:
            x, features[DIRECT] = x.split([self.shape.inputs, self.shape.direct], dim=-1)
        x = self.input_stage(x)
        for names, module in zip(self.groups, self.representations, strict=True):
            after, count = self.spec.representations[names[0]].after, len(names)
            source = features[after] if after else x
            if count > 1:
                source = source.unsqueeze(1).expand(-1, count, -1, -1).flatten(0, 1)
            output = module(source)
            if not isinstance(output, Latent):
                features |= zip(names, _ungroup(output, count), strict=True)
                continue
            means, scales = _ungroup(output.mean, count), _ungroup(output.scale, count)
            for name, mean, scale in zip(names, means, scales, strict=True):
                latents[name] = Latent(mean, scale)
                features[name] = mean if noise is None else mean + scale * noise(mean)
        return features, latents

    def forward(self, batch: Batch, *, noisy: bool = False, every_arm: bool = False) -> Pass:
        """With `noisy`, heads read draws of the latents, and not their means.

        With `every_arm`, the predicting head runs once for all of a row's arms.
        """
        spec = self.spec
        noise = (lambda like: batch.normal(like.shape[2])) if noisy else None
        features, latents = self.represent(batch.x, noise)
        if self.shape.direct:
            batch = attrs.evolve(batch, x=batch.x[..., : self.shape.inputs])
        outputs, propensities, arms, predicting = {}, [], None, spec.outcome_head
        for (head_name, head), module in zip(spec.heads.items(), self.heads, strict=True):
            if isinstance(head, TreatmentHead):
                read = [self._rerouted(name, features[name], batch) for name in spec.reads(head)]
                propensities.append(module(_side_by_side(read)))
                outputs[head_name] = propensities[-1]
            elif every_arm and head_name == predicting:
                each = self.outputs(features, predicting)
                arms = torch.stack([self._expected(predicting, output) for output in each], dim=-1)
                own = [output.split(batch.sizes, 1)[arm] for arm, output in enumerate(each)]
                outputs[head_name] = torch.cat(own, dim=1)
            else:
                outputs[head_name] = self._own_arms(features, head_name, batch.sizes)
        return Pass(
            network=self,
            batch=batch,
            weighted=batch,
            arms=arms,
            features={name: own for name, own in features.items() if name != DIRECT},
            latents=latents,
            outputs=outputs,
            outcome=self._expected(predicting, outputs[predicting]),
            propensity=propensities[0] if propensities else None,
        )

    def outputs(self, features: Mapping[str, Tensor], name: str) -> list[Tensor]:
        """An outcome head's (members, rows, channels) for each arm."""
        control, *others = (self._raw(features, name, arm) for arm in range(self.shape.arms))
        if (departures := self._departures(name)) is not None:
            others = [departures(control, own, arm) for arm, own in enumerate(others, start=1)]
        return [control, *others]

    def _own_arms(
        self, features: Mapping[str, Tensor], name: str, sizes: tuple[int, ...]
    ) -> Tensor:
        """(members, rows, channels). A row skips the layers of treatments that it did not have."""
        head, departures = self.spec.heads[name], self._departures(name)
        sources = dict.fromkeys((*self._sources(head), *head.arm_reads))
        pieces = {source: features[source].split(sizes, 1) for source in sources}
        controls = () if departures is None else self._raw(features, name, 0).split(sizes, 1)
        by_arm = list(controls[:1])
        for arm in range(len(by_arm), self.shape.arms):
            self.context.arm = arm
            own = self._raw({source: split[arm] for source, split in pieces.items()}, name, arm)
            by_arm.append(own if departures is None else departures(controls[arm], own, arm))
        self.context.arm = None
        return torch.cat(by_arm, dim=1)

    def _departures(self, name: str) -> Departures | None:
        return self.departures if name == self.spec.outcome_head else None

    def _raw(self, features: Mapping[str, Tensor], name: str, arm: int | None) -> Tensor:
        """(members, rows, channels): a head's module for one arm, or a propensity head's logits."""
        sources = self._sources(self.spec.heads[name], arm)
        read = _side_by_side([features[source] for source in sources])
        output: Tensor = self.head(name)(read) if arm is None else self.head(name)(read, arm)
        departures = self._departures(name)
        return output if departures is None or arm is None else departures.bent(output, arm)

    def every_arm(self, features: Mapping[str, Tensor], name: str) -> Tensor:
        """(members, rows, arms): each arm's outcome by the head `name`, as a logit if yes/no."""
        outputs = self.outputs(features, name)
        return torch.stack([self._expected(name, output) for output in outputs], dim=-1)

    def predict(self, features: Mapping[str, Tensor], name: str) -> Tensor:
        """(members, rows, arms): each arm's outcome, or its probability, by the head `name`."""
        if isinstance(self.spec.heads[name], TreatmentHead):
            return torch.softmax(self._raw(features, name, None), dim=-1)
        outcomes = self.every_arm(features, name)
        return outcomes.sigmoid() if self.shape.binary else outcomes

    def _sources(self, head: Head, arm: int | None = None) -> tuple[str, ...]:
        direct = self.shape.direct and not isinstance(head, TreatmentHead)
        return (*self.spec.reads(head, arm), *([DIRECT] if direct else []))

    def _expected(self, name: str, output: Tensor) -> Tensor:
        return self.spec.heads[name].expected_outcome(output, binary=self.shape.binary)

    def _rerouted(self, name: str, features: Tensor, batch: Batch) -> Tensor:
        for balancer in self.spec.balancers:
            if name in self.spec.targets(balancer):
                features = balancer.reroute(features, batch)
        return features

    def _inputs(self, name: str, head: Head) -> int:
        own = {self.widths[source] for source in head.arm_reads}
        if len(own) > 1:
            raise IteError(
                f"Head {name!r} reads {', '.join(head.arm_reads)} for its arms, but they differ "
                "in width. Give them the same width."
            )
        widths = self.widths | {DIRECT: self.shape.direct}
        return sum(widths[source] for source in self._sources(head)) + sum(own)


def _equal_representations(spec: Wiring) -> list[tuple[str, ...]]:
    groups: list[tuple[object, list[str]]] = []
    moved = [phase.moves for stage in spec.stages for phase in stage.phases.values()]
    for name, part in spec.representations.items():
        # An optimiser moves a whole tensor or none of it, and has one decay for it.
        decays = [
            r.decay(f"{name}.{leaf}") for r in spec.regularizers for leaf in ("weight", "bias")
        ]
        pieces = [[m == name or m for m in own if covered(m, [name])] for own in moved]
        twins = next((names for key, names in groups if key == (part, decays, pieces)), None)
        if twins is None:
            groups.append(((part, decays, pieces), [name]))
        else:
            twins.append(name)
    return [tuple(names) for _, names in groups]


def _ungroup(values: Tensor, count: int) -> Sequence[Tensor]:
    """(members * count, ...) to `count` tensors of (members, ...)."""
    return [values] if count == 1 else values.unflatten(0, (-1, count)).unbind(1)


def _side_by_side(features: list[Tensor]) -> Tensor:
    return features[0] if len(features) == 1 else torch.cat(features, dim=-1)

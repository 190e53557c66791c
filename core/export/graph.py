"""A scorer as an ONNX graph, with one (n, 1) input for each of the user's columns."""

import functools
import itertools
import re
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ite.core.export.inputs import GAPS, ISO_DATE, Amount, Category, Term
from ite.core.export.scorer import Forest, Scorer, Split, Tree

# The first with operators that split strings. onnxruntime runs it from 1.18.
_OPSET, _ML_OPSET, _IR = 20, 4, 9
_ML = "ai.onnx.ml"
_UNREADABLE = 1e300


def as_onnx(scorer: Scorer) -> bytes:
    graph, columns = _Graph([each.column for each in scorer.inputs]), dict[str, int]()
    terms, known = {}, []
    for place, each in enumerate(scorer.inputs):
        textual = each.stored == "date" or (isinstance(each, Category) and each.stored == "text")
        columns.setdefault(each.column, TensorProto.STRING if textual else TensorProto.DOUBLE)
        if isinstance(each, Category):
            terms[Term(place)] = _coded(graph, each)
            continue
        value, gap = _amount(graph, each)
        terms[Term(place)] = value
        terms[Term(place, gap=True)] = graph.op("Cast", gap, to=TensorProto.DOUBLE)
        low, high = (
            graph.op("GreaterOrEqual", value, each.reach[0]),
            graph.op("LessOrEqual", value, each.reach[1]),
        )
        known.append(graph.op("And", low, high))
    table = graph.op("Concat", *terms.values(), axis=1)
    sums = {name: _sum(graph, forest, table, [*terms]) for name, forest in scorer.forests.items()}
    answered = functools.reduce(
        lambda a, b: graph.op("And", a, b), known or [graph.constant([[True]])]
    )
    outputs = {name: graph.op("Where", answered, sums[name], np.nan) for name in scorer.effects}
    kinds = dict.fromkeys(outputs, TensorProto.DOUBLE)
    if "recommended" in scorer.outputs:
        cost = scorer.decision.cost if scorer.decision else None
        choice = scorer.recommended(graph, sums, None if cost is None else terms[Term(cost)])
        labels = np.array(scorer.choices)
        textual = labels.dtype.kind == "U"
        if len(labels):
            labels = labels.astype(object) if textual else labels * 1.0
            choice = graph.op("Gather", labels, graph.op("Cast", choice, to=TensorProto.INT64))
        outputs["recommended"] = graph.op("Where", answered, choice, "" if textual else np.nan)
        kinds["recommended"] = TensorProto.STRING if textual else TensorProto.DOUBLE
    graph.nodes += [
        helper.make_node("Identity", [value], [name]) for name, value in outputs.items()
    ]
    given, wanted = (
        [helper.make_tensor_value_info(name, kind, ["rows", 1]) for name, kind in side.items()]
        for side in (columns, kinds)
    )
    made = helper.make_model(
        helper.make_graph(graph.nodes, "ite", given, wanted, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_ML, _ML_OPSET)],
        ir_version=_IR,
        producer_name="ite",
        producer_version=metadata.version("itekit"),
    )
    onnx.checker.check_model(made)
    return bytes(made.SerializeToString())


class _Graph:
    """Nodes under construction. A `str` names a value; anything else becomes a constant."""

    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = (name for n in itertools.count() if (name := f"ite/{n}") not in taken)

    def constant(self, value: Any) -> str:
        array = np.array(value, dtype=object if isinstance(value, str) else None)
        self.constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def op(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """The name of its first output."""
        named = [each if isinstance(each, str) and each else self.constant(each) for each in inputs]
        results = [next(self._names) for _ in range(outputs)]
        domain = _ML if kind in ("LabelEncoder", "TreeEnsembleRegressor") else None
        self.nodes.append(helper.make_node(kind, named, results, domain=domain, **attributes))
        return results[0]

    def add(self, left: Any, right: Any) -> str:
        return self.op("Add", left, right)

    def times(self, left: Any, right: Any) -> str:
        return self.op("Mul", left, right)

    def greatest(self, values: Sequence[Any]) -> str:
        return self.op("Max", *values)

    def above(self, left: Any, right: Any, then: Any, otherwise: Any) -> str:
        return self.op("Where", self.op("Greater", left, right), then, otherwise)

    def pieces(self, text: str, mark: str, count: int) -> list[str]:
        """The first few (n, 1) parts of (n, 1) text, which must have as many."""
        parts = self.op("StringSplit", text, outputs=2, delimiter=mark)
        return [self.op("Gather", parts, place, axis=2) for place in range(count)]

    def joined(self, left: str, text: str, right: str | None = None) -> str:
        found = self.op("StringConcat", left, self.constant(text))
        return found if right is None else self.op("StringConcat", found, right)


def _coded(graph: _Graph, category: Category) -> str:
    if category.stored == "text":
        codes = graph.op(
            "LabelEncoder",
            category.column,
            keys_strings=[*category.spellings],
            values_int64s=[*category.spellings.values()],
            default_int64=category.unseen,
        )
        return graph.op("Cast", codes, to=TensorProto.DOUBLE)
    found = graph.op(
        "Where", graph.op("IsNaN", category.column), category.gap * 1.0, category.unseen * 1.0
    )
    for value, code in category.numbered.items():
        if code != category.unseen:
            found = graph.op(
                "Where", graph.op("Equal", category.column, value * 1.0), code * 1.0, found
            )
    return found


def _amount(graph: _Graph, amount: Amount) -> tuple[str, str]:
    """Its value, and whether it was a gap."""
    value = _days(graph, amount.column) if amount.stored == "date" else amount.column
    gap = graph.op("IsNaN", value)
    for code in amount.codes:
        gap = graph.op("Or", gap, graph.op("Equal", value, code))
    return graph.op("Where", gap, _UNREADABLE if amount.fill is None else amount.fill, value), gap


def _days(graph: _Graph, text: str) -> str:
    """Since 1970, from text like 2024-01-31 or 2024-01-31T09:30:00; NaN for a gap."""
    readable = graph.op("RegexFullMatch", text, pattern=ISO_DATE)
    empty = graph.op("RegexFullMatch", text, pattern="|".join(map(re.escape, GAPS)))
    text = graph.op("Where", readable, text, graph.constant("1970-01-01"))
    for zone in "Z+":
        text = graph.pieces(text, zone, 1)[0]
    head, time = graph.pieces(graph.joined(text, " 0:0"), " ", 2)
    date, time = graph.pieces(graph.joined(head, "T", time), "T", 2)
    fields = [*graph.pieces(date, "-", 3), *graph.pieces(graph.joined(time, ":0"), ":", 3)]
    year, month, *rest = (graph.op("Cast", each, to=TensorProto.DOUBLE) for each in fields)
    # In years that begin with March, the leap day comes last and months follow one formula.
    year = graph.above(month, 2.5, year, graph.add(year, -1.0))
    month = graph.above(month, 2.5, graph.add(month, -3.0), graph.add(month, 9.0))
    wholes = [graph.op("Floor", graph.op("Div", year, span)) for span in (4.0, 100.0, 400.0)]
    wholes.append(
        graph.op("Floor", graph.op("Div", graph.add(graph.times(month, 153.0), 2.0), 5.0))
    )
    weights = np.array([[365, 1, -1, 1, 1, 1, 1 / 24, 1 / 1440, 1 / 86400]]).T
    days = graph.add(
        graph.op("MatMul", graph.op("Concat", year, *wholes, *rest, axis=1), weights), -719_469.0
    )
    return graph.op("Where", readable, days, graph.op("Where", empty, np.nan, _UNREADABLE))


def _sum(graph: _Graph, forest: Forest, table: str, terms: list[Term]) -> str:
    """`table` has a column for each of the `terms`."""
    nodes: list[tuple[Any, ...]] = []
    leaves, places = [], {term: place for place, term in enumerate(terms)}

    def listed(tree: Tree, number: int, ids: Any) -> int:
        own, place = next(ids), len(nodes)
        nodes.append((number, own, 0, "LEAF", 0.0, 0, 0))
        if isinstance(tree, Split):
            sides = [listed(side, number, ids) for side in (tree.low, tree.high)]
            nodes[place] = (number, own, places[tree.term], "BRANCH_LEQ", tree.threshold, *sides)
        else:
            leaves.append((number, own, 0, tree))
        return int(own)

    for number, tree in enumerate(forest):
        listed(tree, number, itertools.count())
    names = "treeids nodeids featureids modes values truenodeids falsenodeids"
    fields: dict[str, Any] = {
        f"nodes_{k}": v for k, v in zip(names.split(), zip(*nodes, strict=True), strict=True)
    }
    names = "treeids nodeids ids weights"
    fields |= {
        f"target_{k}": v for k, v in zip(names.split(), zip(*leaves, strict=True), strict=True)
    }
    for name in ("nodes_values", "target_weights"):
        fields[f"{name}_as_tensor"] = numpy_helper.from_array(
            np.array(fields.pop(name), dtype=float)
        )
    found = graph.op("TreeEnsembleRegressor", table, n_targets=1, **fields)
    return graph.op("Cast", found, to=TensorProto.DOUBLE)

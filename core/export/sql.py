"""A scorer as one SELECT. Users' text reaches it only as literals and quoted names."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import sqlglot
from sqlglot import exp

from ite.core.errors import unknown
from ite.core.export.inputs import Amount, Category, Input, Term
from ite.core.export.scorer import Forest, Scorer, Split, Tree
from ite.core.tables.cells.numerals import MISSING

# Stands for a cell that cannot be read. It is beyond any input's reach, so the row gets no answer.
_UNREADABLE = "1e300"
_GAPS = ", ".join(f"'{gap}'" for gap in MISSING)


@attrs.frozen(kw_only=True)
class _Dialect:
    """How to read the column `:c` as a `number`, and as `days` since 1970; NULL where it is a gap.

    `instants` is `days` for a column with a time zone, if that would read it in the session's.
    `shape` is how columns are added beside `*` with no trace of those that are worked out first.
    """

    number: str = "NULLIF(CAST(:c AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
    boolean: str = "CAST(CAST(:c AS INT) AS DOUBLE PRECISION)"
    days: str
    instants: str = ""
    shape: str


# SQLite casts any text to a number, in silence.
_SQLITE_NUMBER = (
    f"CASE WHEN TYPEOF(:c) <> 'text' THEN CAST(:c AS REAL) "
    f"WHEN LOWER(TRIM(:c)) IN ({_GAPS}) THEN NULL "
    "WHEN LOWER(:c) = 'true' THEN 1 WHEN LOWER(:c) = 'false' THEN 0 "
    f"WHEN TRIM(:c) GLOB '*[^0-9.eE+-]*' THEN {_UNREADABLE} ELSE CAST(:c AS REAL) END"
)
DIALECTS = {
    "duckdb": _Dialect(
        days="EPOCH(CAST(:c AS TIMESTAMP)) / 86400.0",
        instants="EPOCH(CAST(:c AS TIMESTAMPTZ)) / 86400.0",
        shape="except",
    ),
    "postgres": _Dialect(
        days="CAST(EXTRACT(EPOCH FROM CAST(:c AS TIMESTAMP)) AS DOUBLE PRECISION) / 86400",
        instants="CAST(EXTRACT(EPOCH FROM CAST(:c AS TIMESTAMPTZ)) AS DOUBLE PRECISION) / 86400",
        shape="lateral",
    ),
    "sqlite": _Dialect(
        number=_SQLITE_NUMBER,
        boolean=_SQLITE_NUMBER,
        days=f"CASE WHEN LOWER(TRIM(COALESCE(:c, ''))) IN ({_GAPS}) THEN NULL "
        f"ELSE COALESCE(JULIANDAY(:c) - 2440587.5, {_UNREADABLE}) END",
        shape="scalar",
    ),
    "bigquery": _Dialect(
        number="IF(IS_NAN(CAST(:c AS FLOAT64)), NULL, CAST(:c AS FLOAT64))",
        boolean="CAST(CAST(:c AS INT64) AS FLOAT64)",
        days="UNIX_SECONDS(CAST(:c AS TIMESTAMP)) / 86400",
        shape="except",
    ),
    "snowflake": _Dialect(
        days="CAST(DATE_PART(EPOCH_SECOND, CAST(:c AS TIMESTAMP_NTZ)) AS DOUBLE) / 86400",
        instants="CAST(DATE_PART(EPOCH_SECOND, CAST(:c AS TIMESTAMP_TZ)) AS DOUBLE) / 86400",
        shape="except",
    ),
    "spark": _Dialect(
        number="NULLIF(CAST(:c AS DOUBLE), CAST('NaN' AS DOUBLE))",
        boolean="CAST(:c AS DOUBLE)",
        days="UNIX_DATE(CAST(:c AS DATE)) "
        "+ (HOUR(:c) * 3600 + MINUTE(:c) * 60 + SECOND(:c)) / 86400",
        instants="UNIX_SECONDS(CAST(:c AS TIMESTAMP)) / 86400",
        # From Spark 4. It copies a lateral subquery into every split, and runs out of memory.
        shape="except",
    ),
}


def dialect_named(name: str) -> str:
    if (found := name.lower().replace("postgresql", "postgres")) not in DIALECTS:
        raise unknown("dialect", name, DIALECTS)
    return found


def as_sql(scorer: Scorer, table: str, dialect: str, taken: Sequence[str]) -> str:
    """`table` may have a schema before a dot. No working column has a name that is `taken`."""
    prefix = "ite_"
    while any(name.casefold().startswith(prefix) for name in taken):
        prefix += "_"
    steps = _Steps(scorer, dialect, prefix)
    *places, name = (exp.to_identifier(part, quoted=True) for part in table.split(".", 2))
    source = exp.Table(this=name, **dict(zip(("db", "catalog"), places[::-1], strict=False)))
    query, shape = (
        exp.select(exp.Column(this=exp.Star(), table=_name("t"))),
        DIALECTS[dialect].shape,
    )
    if shape == "except":
        layers, outputs = steps.layers(scorer.outputs)
        query = exp.select("*", *layers[0]).from_(source.as_("t"), copy=False)
        for layer in layers[1:]:
            query = exp.select("*", *layer, copy=False).from_(
                query.subquery("t", copy=False), copy=False
            )
        working = exp.Star(except_=[exp.column(each.alias) for layer in layers for each in layer])
        query = exp.select(working, *outputs, copy=False).from_(
            query.subquery("t", copy=False), copy=False
        )
    elif shape == "lateral":
        added = exp.Lateral(
            this=steps.nested(scorer.outputs).subquery(copy=False),
            alias=exp.TableAlias(this=_name("s")),
        )
        query = query.select(exp.Column(this=exp.Star(), table=_name("s"))).from_(source.as_("t"))
        query = query.join(added, join_type="cross", copy=False)
    else:
        each = (
            steps.nested([name]).subquery(copy=False).as_(name, quoted=True, copy=False)
            for name in scorer.outputs
        )
        query = query.select(*each, copy=False).from_(source.as_("t"), copy=False)
    text = query.sql(dialect, pretty=True, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    return f"{text}\n"


@attrs.frozen
class _Steps:
    """The working columns, in layers that each read only the one before."""

    scorer: Scorer
    dialect: str
    prefix: str

    def layers(self, outputs: Sequence[str]) -> tuple[list[list[Any]], list[Any]]:
        """And then the `outputs`."""
        scorer, inputs = self.scorer, list(enumerate(self.scorer.inputs))
        needed = [
            k
            for k in scorer.forests
            if k in outputs or ("recommended" in outputs and scorer.decision)
        ]
        sums = {name: f"{self.prefix}sum_{place}" for place, name in enumerate(needed)}
        read = [self._read(each).as_(self._working("cell", place)) for place, each in inputs]
        values, known = [], []
        for place, each in inputs:
            cell = exp.column(self._working("cell", place))
            if isinstance(each, Category):
                values.append(_coded(each, cell).as_(self._term(Term(place))))
                continue
            gap: Any = cell.is_(exp.null())
            gap = exp.or_(gap, cell.isin(*map(_number, each.codes))) if each.codes else gap
            fill = exp.null() if each.fill is None else _number(each.fill)
            values.append(_case(gap, fill, cell).as_(self._term(Term(place))))
            if any(
                Term(place, gap=True) in _terms(tree)
                for name in needed
                for tree in scorer.forests[name]
            ):
                values.append(
                    _case(gap, _number(1), _number(0)).as_(self._term(Term(place, gap=True)))
                )
            known.append(exp.column(self._term(Term(place))).between(*map(_number, each.reach)))
        answered = _balanced(exp.And, known) if known else exp.true()
        summed = [
            self._sum(scorer.forests[name]).as_(alias, copy=False) for name, alias in sums.items()
        ]
        summed.append(answered.as_(f"{self.prefix}known"))
        own = None
        if scorer.decision and scorer.decision.cost is not None:
            own = f"{self.prefix}cost"
            summed.append(exp.column(self._term(Term(scorer.decision.cost))).as_(own))
        found = {name: exp.column(alias) for name, alias in sums.items()}
        if "recommended" in outputs:
            arm = scorer.recommended(_InSQL(), found, exp.column(own) if own else None)
            found["recommended"] = self._labelled(arm) if scorer.choices else arm
        final = [
            exp.case().when(exp.column(f"{self.prefix}known"), found[name]).as_(name, quoted=True)
            for name in outputs
        ]
        return [layer for layer in (read, values, summed) if layer], final

    def nested(self, outputs: Sequence[str]) -> exp.Select:
        """For one row of the table `t`."""
        layers, final = self.layers(outputs)
        query = exp.select(*layers[0], copy=False)
        for depth, layer in enumerate([*layers[1:], final]):
            # Or else the engine would copy each expression into every place that reads it.
            query = query.offset(0, copy=False)
            query = exp.select(*layer, copy=False).from_(
                query.subquery(f"s{depth}", copy=False), copy=False
            )
        return query

    def _working(self, what: str, place: int) -> str:
        return f"{self.prefix}{what}_{place}"

    def _term(self, term: Term) -> str:
        return self._working("gap" if term.gap else "x", term.input)

    def _read(self, each: Input) -> Any:
        column, own = (
            exp.column(exp.to_identifier(each.column, quoted=True), "t"),
            DIALECTS[self.dialect],
        )
        if isinstance(each, Category) and each.stored != "number":
            text = exp.Lower(this=exp.cast(column, "text"))
            return exp.Replace(
                this=text, expression=exp.Literal.string(" "), replacement=exp.Literal.string("")
            )
        template = {"date": own.days, "boolean": own.boolean}.get(each.stored, own.number)
        if isinstance(each, Amount) and each.zoned:
            template = own.instants or own.days
        parsed = sqlglot.parse_one(template.replace(":c", "the_column"), dialect=self.dialect)
        return parsed.transform(
            lambda node: (
                column.copy()
                if isinstance(node, exp.Column) and node.name == "the_column"
                else node
            )
        )

    def _sum(self, forest: Forest) -> Any:
        def written(tree: Tree) -> Any:
            if not isinstance(tree, Split):
                return _number(tree)
            asked = exp.LTE(
                this=exp.column(self._term(tree.term)), expression=_number(tree.threshold)
            )
            return _case(asked, written(tree.low), written(tree.high))

        return exp.cast(_balanced(exp.Add, [*map(written, forest)]), "double", copy=False)

    def _labelled(self, arm: Any) -> Any:
        labels = enumerate(self.scorer.choices)
        whens = [exp.If(this=_number(place), true=exp.convert(label)) for place, label in labels]
        return exp.Case(this=arm, ifs=whens)


def _coded(category: Category, cell: Any) -> Any:
    keys: dict[Any, int] = {}
    if category.stored == "number":
        keys = dict(category.numbered)
    else:
        # SQLite lowers only A to Z, and DuckDB each letter alone, so that a dotted capital I is i.
        # The training table's own spellings come first.
        for text, code in category.spellings.items():
            ascii_only = "".join(c.lower() if c.isascii() else c for c in text)
            for lowered in (text.lower(), ascii_only, "".join(c.lower()[0] for c in text)):
                keys.setdefault(lowered.replace(" ", ""), code)
    whens = [exp.If(this=cell.is_(exp.null()), true=_number(category.gap))]
    for code in sorted(set(keys.values()) - {category.unseen}):
        same = [
            _number(key) if isinstance(key, float | int) else exp.Literal.string(key)
            for key, own in keys.items()
            if own == code
        ]
        whens.append(exp.If(this=cell.isin(*same), true=_number(code)))
    return exp.Case(ifs=whens, default=_number(category.unseen))


class _InSQL:
    def add(self, left: Any, right: Any) -> Any:
        return exp.Paren(this=exp.Add(this=_value(left), expression=_value(right)))

    def times(self, left: Any, right: Any) -> Any:
        return exp.Mul(this=_value(left), expression=_value(right))

    def greatest(self, values: Sequence[Any]) -> Any:
        return exp.Greatest(this=_value(values[0]), expressions=[*map(_value, values[1:])])

    def above(self, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return _case(
            exp.GT(this=_value(left), expression=_value(right)), _value(then), _value(otherwise)
        )


def _terms(tree: Tree) -> set[Term]:
    return {tree.term} | _terms(tree.low) | _terms(tree.high) if isinstance(tree, Split) else set()


def _balanced(operator: Any, terms: list[Any]) -> Any:
    """In groups, since parsers limit how deep an expression may be."""
    if len(terms) > 20:
        groups = (terms[start : start + 20] for start in range(0, len(terms), 20))
        return _balanced(operator, [exp.Paren(this=_balanced(operator, group)) for group in groups])
    return functools.reduce(lambda left, right: operator(this=left, expression=right), terms)


def _case(condition: Any, then: Any, otherwise: Any) -> Any:
    return exp.Case(ifs=[exp.If(this=condition, true=then)], default=otherwise)


def _value(value: Any) -> Any:
    return _number(value) if isinstance(value, float) else value.copy()


def _number(value: float) -> Any:
    """With an exponent unless it is whole: most engines take any other for a slow decimal."""
    whole = float(value).is_integer() and abs(value) < 2**31
    text = str(int(value)) if whole else repr(float(value))
    return exp.Literal(this=text if whole or "e" in text else f"{text}e0", is_string=False)


def _name(text: str) -> Any:
    return exp.to_identifier(text)

import attrs
import numpy as np
import pytest
from known_effects import people

import ite
from ite.core import registry
from ite.core.model.asking import ask, said_of
from ite.core.tables.table import Table


@pytest.fixture
def table():
    rows = people(60)[1]
    return Table.of(rows[["a"]], rows["b"].abs(), {"treatment": rows["t"]})


def test_a_question_is_asked_again_by_its_own_arguments_or_for_everyone(table):
    question = ask(table, {"population": "treated", "accept": "leak"})[0]
    said = said_of(question)

    assert ask(table, said)[0] == question
    assert ask(table, said | {"population": "all"})[0].identification.population == "all"


def test_a_plugins_own_amount_is_not_taken_for_the_dose(table, monkeypatch):
    @attrs.frozen(kw_only=True)
    class Price(ite.parts.Dose):
        """A treatment of a plugin's."""

    monkeypatch.setattr(registry, "_shared", None)
    ite.register("price", Price)
    question = ask(table, {"design": "price"})[0]

    assert ask(table, said_of(question))[0].treatment == Price()


def test_only_a_population_of_all_means_nothing_to_choose():
    rows = people(60)[1]
    event = np.resize(["none", "ALL", "AML"], 60)
    table = Table.of(rows[["a"]], rows["b"].abs(), {"treatment": rows["t"], "event": event})

    assert ask(table, {"cause": "ALL"})[0].outcome.cause == "ALL"
    with pytest.raises(ite.IteError, match="Unknown value 'all'"):
        ask(table, {"measure": "all"})

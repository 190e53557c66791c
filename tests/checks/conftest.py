import json
import re

import pytest


@pytest.fixture
def stops(command):
    """The names of the checks that stop `ite fit` on a table, and the message."""

    def run(table, flags):
        table.to_csv("data.csv", index=False)
        try:
            command(f"fit data.csv {flags} --dry-run")
        except AssertionError as failure:
            named = re.search(r"--accept (\S+) \(in Python", str(failure))
            assert named, failure
            return named[1].split(","), str(failure)
        return [], ""

    return run


@pytest.fixture
def fitted(command):
    """The one arm of a quick fit, and the names of the checks that mended it."""

    def run(table, flags):
        table.to_csv("data.csv", index=False)
        found = json.loads(command(f"fit data.csv {flags} -m terms --set rounds=4 --json").out)
        (arm,) = found["arms"].values()
        return arm, [check["name"] for check in found["checks"]]

    return run

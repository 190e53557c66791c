"""Commands that need no network do not wait for torch."""

import subprocess
import sys

import shop

SCRIPT = """
import sys
from importlib import metadata

# The example plugins hold networks, and so import torch themselves.
found = metadata.entry_points
metadata.entry_points = lambda **how: [p for p in found(**how) if p.dist.name == "itekit"]
from ite.cli.app import main
from ite.core.registry import lookup, registry

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stop:
        assert not stop.code, line
    assert "torch" not in sys.modules, line
assert lookup("model", "TARNet").parts
first = registry().entries("model")[0]
assert (first.name, first.package) == ("auto", "itekit")
"""


def test_torch_is_imported_only_when_a_network_is_asked_for(tmp_path):
    shop.mailed(shop.customers(300)).to_csv(tmp_path / "t.csv", index=False)
    lines = (
        "fit t.csv -t mail -y spend,bought -x none --higher-is-better -o means.ite",
        "fit t.csv -t mail -y spend -x age --model terms --set rounds=2 -o m.ite",
        "predict m.ite t.csv -o effects.csv",
    )
    subprocess.run([sys.executable, "-c", SCRIPT, *lines], cwd=tmp_path, check=True)

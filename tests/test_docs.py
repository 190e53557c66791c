"""The examples of the README and of every page under docs/ run, and the manual builds.

Each page runs from top to bottom in an empty folder of its own:

- `python` blocks, in one namespace;
- the lines of `bash` blocks that begin with `ite`, which must exit with status 0. They are not
  given to a shell: `> FILE` and a trailing backslash work, and a line is cut at `|` or `#`.

A comment on a line of its own, before a block, changes that:

    <!-- not run -->            for installation, downloads and long benchmarks
    <!-- save as spec.toml -->  writes the block to that file in place of running it

With `<!-- needs rhc.csv -->` anywhere, a page starts with that file from `ITE_DATA_DIR`, and is
skipped without it. A page that does not run `ite demo` starts with `ite-demo.csv`, which that
command leaves.

To save time, `auto` has all its candidates but trains them briefly, and on three folds, as do the
learners that have no option for their folds.
"""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest

from ite.cli.app import main
from ite.core import limits, registry
from ite.plugins.learners import auto

BRIEF = {"folds": 3, "steps": 30, "trees.rounds": 20, "terms.rounds": 4}
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"(?:<!-- (?P<mark>[^\n]*?) -->\s*?)?^ *```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)


def examples(text: str) -> list[tuple[str, str]]:
    """(kind, code) in order. The kind is "python", "ite" or the name of a file to write."""
    found = []
    for block in BLOCK.finditer(text):
        mark, code = block["mark"] or "", textwrap.dedent(block["code"])
        if mark.startswith("save as "):
            found.append((mark.removeprefix("save as "), code))
        elif mark.startswith("not run"):
            continue
        elif block["language"] == "python":
            found.append(("python", code))
        elif block["language"] in ("bash", "sh"):
            lines = code.replace("\\\n", " ").splitlines()
            found += [("ite", line) for line in lines if line.startswith("ite ")]
    return found


def run_command(line: str) -> None:
    words = shlex.split(line, comments=True)
    end = next((i for i, word in enumerate(words) if word in ("|", ">")), len(words))
    with contextlib.redirect_stdout(io.StringIO()) as printed, pytest.raises(SystemExit) as stop:
        main(words[1:end])
    assert not stop.value.code, line
    if words[end : end + 1] == [">"]:
        Path(words[end + 1]).write_text(printed.getvalue(), encoding="utf-8")


def test_marks_decide_what_runs():
    page = (
        "<!-- not run -->\n```bash\nite a\n```\n\n```bash\nls\nite b \\\n c\n```\n"
        "<!-- save as s.toml -->\n\n```toml\nd\n```\n```text\nite e\n```\n```python\nf\n```\n"
    )
    assert examples(page) == [("ite", "ite b   c"), ("s.toml", "d\n"), ("python", "f\n")]


@pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, request, three_folds):
    steps = examples(text := page.read_text("utf-8"))
    for name in re.findall(r"<!-- needs (\S+) -->", text):
        if not (source := request.getfixturevalue("benchmark_files") / name).is_file():
            pytest.skip(f"ITE_DATA_DIR has no {name}")
        shutil.copyfile(source, tmp_path / name)
    for library in re.findall(r"^from (dowhy|econml)\b", text, re.MULTILINE):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    if not any(code.startswith("ite demo") for _, code in steps):
        shutil.copy(ROOT / "plugins/datasets/nhefs/nhefs.csv", "ite-demo.csv")
    # What a page registers must not reach other tests.
    monkeypatch.setattr(registry, "_shared", None)
    monkeypatch.setattr(auto, "AUTO", auto.AUTO.with_options(BRIEF))
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    for kind, code in steps:
        if kind == "ite":
            run_command(code)
        elif kind == "python":
            exec(compile(code, f"<{page.name}>", "exec"), vars(module))
        else:
            Path(kind).write_text(code, encoding="utf-8")


def test_every_limit_is_documented_with_its_value():
    lines = (ROOT / "docs/limits.md").read_text("utf-8").splitlines()
    for name in filter(str.isupper, vars(limits)):
        value = f"| {getattr(limits, name):,} |"
        assert any(f"`{name}`" in line and value in line for line in lines), name


def test_the_manual_builds(tmp_path):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from known_effects import labels_for, simulate, summarise

from ite.core.inference.findings.goal import Goal
from ite.core.report.blocks import Grid, Row
from ite.core.report.drawing.strips import Strip
from ite.core.report.page import render_report
from ite.core.sampling import Estimate
from ite.core.study import Feature

MARKUP = "<img src=x onerror=alert(1)>"
MATHS = r"$\frac{a$ & {{ 7*7 }}"
COLUMNS = ("年齢", "</svg><script>1</script>", "a long name " * 20, "nul\x00 \ud800")
MEASURE = """<script>
const folded = [...document.querySelectorAll("details table")].every(t => !t.checkVisibility());
document.querySelectorAll("details").forEach(fold => fold.open = true);
const outside = [...document.querySelectorAll("figure text")].filter(text => {
  const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
  return inner.left < outer.left - 2 || inner.right > outer.right + 2;
});
document.body.textContent = JSON.stringify({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  heights: [...document.querySelectorAll("figure svg")].map(svg => svg.clientHeight),
  cut: outside.length,
  foreign: document.querySelectorAll("img, script").length - 1,
  fetched: performance.getEntriesByType("resource").length,
  verdictEnd: document.querySelector(".cards").getBoundingClientRect().bottom,
  folded,
});
</script>"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.words = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture(scope="module")
def summary():
    study = simulate(rows=1500)
    features = tuple(Feature(column=column) for column in COLUMNS)
    return summarise(
        study,
        labels=labels_for(study, arms=(MARKUP, MATHS), outcome=MATHS, features=features),
        goal=Goal(True, costs=(0, 1)),
        warnings=(MARKUP,),
        command="ite fit 'a<b>.csv' -t drug",
    )


@pytest.fixture(scope="module")
def html(summary):
    return render_report(summary)


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium, which is not on the PATH")

    def show(html, *options):
        page = tmp_path / "page.html"
        page.write_text(html, encoding="utf-8")
        quiet = ["--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        command = [program, "--headless", *quiet, f"--user-data-dir={tmp_path / 'profile'}"]
        done = subprocess.run(
            [*command, *options, page.as_uri()], capture_output=True, check=True, timeout=120
        )
        return done.stdout.decode()

    return show


def test_the_answer_comes_first_and_the_command_last(summary, html):
    text = Page(html).text
    first = ("raises", "The decision", "What it is worth", "Can you trust it?", "Warning <img")
    parts = (*first, "Gain against budget", "Checks", "Methods", "References", summary.command)

    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


def test_with_no_variation_and_like_arms_there_is_no_plot_of_nothing():
    html = render_report(summarise(simulate(rows=4000, variation=0, confounding=0)))
    in_view = Page(re.sub(r"<details>.*?</details>", "", html, flags=re.DOTALL)).text

    assert "<figure" not in html
    assert "no evidence that the effect varies" in in_view and "drawing lots" in in_view
    assert "By subgroup" in Page(html).text and "By subgroup" not in in_view


def test_a_forest_plot_puts_each_mark_in_proportion():
    table = Grid(("", "", ""), [Row(("a", "", ""), Estimate(2, 0.5, 1, 4)), Row(("b",) * 3, -4.0)])

    assert [Strip.of(table).at(value) for value in (-4, 0, 2)] == ["4.0%", "50.0%", "73.0%"]


def test_the_page_refers_to_nothing_outside_itself(html):
    page = Page(html)
    ids = [value for key, value in page.attributes if key == "id"]
    links = [value for key, value in page.attributes if key in ("href", "src")]
    links += re.findall(r"url\((.*?)\)", html)

    assert len(ids) == len(set(ids))
    assert links and set(links) <= {f"#{name}" for name in ids}
    assert "://" not in html and "@import" not in html


def test_labels_stay_text_in_the_page_and_its_plots(html):
    page = Page(html)
    in_plots = Page("".join(re.findall(r"<svg.*?</svg>", html, re.DOTALL))).text

    assert not {"img", "script"} & set(page.tags)
    assert all(label in page.text and label in in_plots for label in (MATHS, *COLUMNS[:2]))
    assert b"\x00" not in html.encode()


def test_a_single_split_says_what_is_missing_and_is_the_same_each_time():
    summary = summarise(simulate(arms=3), folds=1)
    html = render_report(summary)

    assert "several folds" in html and "Qini" not in html
    assert html == render_report(summary)


def test_importing_the_plots_loads_neither_matplotlib_nor_torch():
    code = "import sys, ite.plots; sys.exit('matplotlib' in sys.modules or 'torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("width", [1200, 500])
def test_a_browser_lays_it_out_within_the_window(html, chromium, width):
    # The page's own policy forbids the script that measures it.
    probed = re.sub(r"<meta http-equiv[^>]*>", "", html).replace("</body>", MEASURE + "</body>")
    shown = chromium(probed, f"--window-size={width},900", "--dump-dom")
    found = json.loads(re.search(r"<body>(\{.*\})", shown)[1])

    assert (found["overflow"], found["cut"], found["foreign"], found["fetched"]) == (0, 0, 0, 0)
    assert len(found["heights"]) == 7 and min(found["heights"]) > 100
    assert found["verdictEnd"] < 800 and found["folded"]


def test_it_prints_in_full_on_a_few_pages(html, chromium, tmp_path):
    def pages(html):
        chromium(html, f"--print-to-pdf={tmp_path / 'page.pdf'}")
        return len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "page.pdf").read_bytes()))

    assert 4 <= pages(html) == pages(html.replace("<details>", "<details open>")) <= 9

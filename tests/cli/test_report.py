"""The page of ``fit --report``, as a browser shows it."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

BROWSER = next(filter(None, map(shutil.which, ["google-chrome", "chromium"])), None)

# This page shows the report in a frame as narrow as a phone, and writes down what it finds there.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><body><script>
function look(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    tags: all("*").map(each => each.localName),
    headings: all("h3").map(each => each.textContent),
    text: page.body.innerText,
    colors: all("circle").map(each => getComputedStyle(each).fill),
    drawn: all("svg").map(each => each.getBBox().width * each.getBoundingClientRect().height),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}
</script><iframe width="400" onload="look(this.contentDocument)" srcdoc="%s"></iframe>"""


@pytest.mark.exhaustive
@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_the_page_in_a_browser(run, customers, as_csv, tmp_path):
    name, town = "</td><img src=x>&amp;", "<script>1</script>"
    run(
        "fit in.csv --report r.html", as_csv(customers).replace("spend", name).replace("Köln", town)
    )
    page = Path("r.html").read_text(encoding="utf-8")
    (probe := tmp_path / "probe.html").write_text(PROBE % html.escape(page), encoding="utf-8")
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [BROWSER, *flags.split(), offline, f"--user-data-dir={tmp_path}/user", probe.as_uri()]
    dump = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))

    assert found["headings"] == [f"Cluster {at}: 30 rows (33%)" for at in range(3)]
    assert not {"script", "img", "link"} & set(found["tags"])
    assert all(text in found["text"] for text in (name, town, "Malmö"))
    assert (len(found["colors"]), len(set(found["colors"]))) == (90, 3)
    assert len(found["drawn"]) == 3 + 1 + 3 * 4
    assert min(found["drawn"]) > 0
    assert found["overflow"] == 0


def test_text_stays_text(run, customers, as_csv):
    name, town = "</td><img src=x>&amp;", "<script>1</script>"
    run(
        "fit in.csv --report r.html", as_csv(customers).replace("spend", name).replace("Köln", town)
    )
    page = Path("r.html").read_text(encoding="utf-8")
    assert not re.search("<(img|script)", page)
    assert all(html.escape(text) in page for text in (name, town))


def test_one_column_without_structure(run):
    content = "x\n" + "".join(f"{row * 0.618 % 1:.4f}\n" for row in range(100))
    assert "no clear structure" in run("fit in.csv --report r.html", content).err
    page = Path("r.html").read_text(encoding="utf-8")
    assert "no clear structure" in page
    assert not re.search(r"\bnan\b|http:|https:|url\(", page)

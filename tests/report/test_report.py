import base64
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import edentui
from campaigns.catalogue import locate
from edentui.cli.main import eden
from edentui.report.page import render
from edentui.terminal.text import number
from engine.record.run import RunDirectory

SMALL = {"seed": 1, "workers": 1, "walks": 100, "version_space": 100}
MARKUP = "<script>alert(1)</script> {{ 7 * 7 }} $x^$ &amp; \"'><img src=x>"


class Page(HTMLParser):
    """The text and the images of each section. What comes before the first is under "top"."""

    def __init__(self, html):
        super().__init__()
        self.section, self.text, self.images, self.tags, self.addresses = "top", {}, {}, set(), []
        self.feed(html)
        self.text = {section: " ".join(text.split()) for section, text in self.text.items()}

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.add(tag)
        self.addresses += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "section":
            self.section = attributes["id"]
        if tag == "img":
            self.images.setdefault(self.section, []).append(attributes["src"])

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data


def drawing(address):
    return ElementTree.fromstring(base64.b64decode(address.partition(",")[2]))


def words_in(address):
    return " ".join(each.text for each in drawing(address).iterfind(".//{*}text"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "run"
    study = edentui.load_campaign("pathway").start(path, **SMALL)
    rows = {"time": [1, 2, 4, 8], "S": [8.2, 6.5, 3.5, 0.4], "M": [1.45, 2.3, 2.8, 1.7]}
    study.tell("wild_type/pair:S+M", rows)
    study.tell("binding", {"parameter": ["Km"], "value": [3.1]})
    study.result()
    study.close()
    return RunDirectory(path)


@pytest.fixture
def real_lab(tmp_path):
    shutil.copy(locate("pathway").with_name("model.ant"), tmp_path)
    text = locate("pathway").read_text().partition("[simulated_lab]")[0]
    text = text.replace('"Three-step pathway"', f"'''{MARKUP}'''")
    (tmp_path / "campaign.toml").write_text(text)
    study = edentui.load_campaign(tmp_path / "campaign.toml").start(tmp_path / "run", **SMALL)
    yield study
    study.close()


def test_the_page_has_the_results_own_numbers_and_needs_no_other_file(fitted):
    done = CliRunner().invoke(eden, ["report", str(fitted.path)])
    assert (done.exit_code, done.stdout) == (0, f"{fitted.path / 'report.html'}\n")
    page = Page((fitted.path / "report.html").read_text())
    summary = fitted.summary(fitted.state().fits[-1])
    for name in ("vmax", "k2", "k3"):
        low, high = summary["interval90"][name]
        row = page.text["parameters"].partition(name)[2]
        shown = [float(word) for word in re.findall(r"[\d.]+(?:e-?\d+)?", row)[:3]]
        assert shown == pytest.approx([summary["estimate"][name], low, high], rel=0.006)
    assert "Km = 3.1" in page.text["purchases"]
    assert "Of 1,500, 850 is spent" in page.text["budget"]
    assert "Warning" not in page.text["top"]
    counts = {section: len(images) for section, images in page.images.items()}
    sections = ("data", "parameters", "undetermined", "predictions", "scores", "budget", "hidden")
    assert counts == dict.fromkeys(sections, 1)
    assert all(address.startswith(("#", "data:image/svg+xml;base64,")) for address in page.addresses)
    assert all(drawing(image).tag.endswith("svg") for images in page.images.values() for image in images)


def test_output_goes_elsewhere_but_never_over_a_table(fitted, tmp_path):
    def report_to(name):
        return CliRunner().invoke(eden, ["report", str(fitted.path), "-o", str(tmp_path / name)]).exit_code

    assert [report_to("result.csv"), report_to("missing/page.html"), report_to("page.html")] == [2, 2, 0]
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_a_real_lab_from_before_the_first_fit_to_a_misfit(real_lab):
    run = RunDirectory(real_lab.directory)
    assert "no estimates yet" in Page(render(run)).text["top"]

    proposal = real_lab.ask()
    page = Page(render(run))
    assert "no known truth" in page.text["scores"]
    assert f"{proposal.experiment} ordered" in page.text["purchases"]
    assert "expected to narrow" in page.text["purchases"]
    assert "Combination" in page.text["undetermined"] and "None" not in page.text["undetermined"]

    impossible = {"time": [2, 4, 6, 8, 10, 12], "P": [50, 0.5, 50, 0.5, 50, 0.5]}
    real_lab.tell("no_clearance/product", impossible, note=f"{MARKUP}\x1b[2J")
    assert "do not allow for that yet" in Page(render(run)).text["top"]

    real_lab.result()
    html = render(run)
    page = Page(html)
    [misfit] = run.summary(run.state().fits[-1])["misfits"]
    assert f"'P' in 'no_clearance/product' is off by {number(misfit['sigmas'], 2)} times" in page.text["top"]
    assert "no_clearance/product: not explained" in words_in(page.images["data"][0])
    assert "Nobody proposed it" in page.text["purchases"]

    assert MARKUP in page.text["top"] and MARKUP in page.text["purchases"]
    assert "script" not in page.tags and "x" not in page.addresses and "\x1b" not in html

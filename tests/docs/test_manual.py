"""The manual's links lead somewhere, and its commands, options and keys are the product's."""

import re
import tomllib
from pathlib import Path

import click
import pytest

import edentui
from edentui.cli.main import COMMANDS, eden
from engine.problem.schema import campaign, menu, noise, unknowns, vary
from engine.problem.schema.values import Section

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", text_of(page))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", SPAN.sub("", prose(page)))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(name):
    parameters = eden.get_command(click.Context(eden), name).params
    shown = [one for one in parameters if isinstance(one, click.Option) and not one.hidden]
    return [{*one.opts, *one.secondary_opts} for one in shown]


@every_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(*link)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in links(ROOT / "README.md")}
    assert set(MANUAL) - linked == set()


@every_page
def test_every_command_shown_exists_and_takes_its_options(page):
    lines = [line for _, body in BLOCK.findall(text_of(page)) for line in body.splitlines()]
    for line in lines + SPAN.findall(prose(page)):
        for name, rest in re.findall(r"(?<![\w.-])eden ([a-z]+)([^#]*)", line):
            assert name in COMMANDS, line
            assert set(OPTION.findall(rest)) <= {"--help"}.union(*options(name)), line


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_in_the_manual(name):
    listing = text_of(ROOT / "docs" / "commands.md")
    assert re.search(rf"eden {name}\b", listing)
    settings = {f"--{setting}" for setting in re.findall(r"^\| `([a-z-]+)` \|", listing, re.M)}
    named = settings.union(*(OPTION.findall(text_of(page)) for page in MANUAL))
    assert [spellings for spellings in options(name) if not spellings & named] == []


def test_every_key_of_a_campaign_file_is_in_the_manual():
    defined = [each for module in (campaign, menu, noise, unknowns, vary) for each in vars(module).values()]
    sections = [one for one in defined if isinstance(one, type) and issubclass(one, Section)]
    keys = {key for section in sections for key in section.model_fields}
    keys -= {*vary.StepTimes.model_fields}  # the parts into which `at` is split
    keys -= {"pool"}  # read only to say what replaces it
    code = [span for page in MANUAL for span in SPAN.findall(prose(page))]
    code += [body for page in MANUAL for language, body in BLOCK.findall(text_of(page)) if language == "toml"]
    assert keys - set(re.findall(r"\w+", " ".join(code))) == set()


def test_every_name_that_python_offers_is_in_the_manual():
    methods = [name for kind in (edentui.Campaign, edentui.Study) for name in dir(kind) if name[0] != "_"]
    functions = [name for name in edentui.__all__ if name.islower()]
    words = re.findall(
        r"\w+", " ".join(text_of(ROOT / "docs" / name) for name in ("python.md", "notebooks.md"))
    )
    assert {*methods, *functions} - set(words) == set()


@every_page
def test_every_example_parses(page):
    for language, body in BLOCK.findall(text_of(page)):
        if language == "toml":
            assert tomllib.loads(body).keys() <= campaign.CampaignSpec.model_fields.keys()
        if language == "python":
            compile(body, page.name, "exec")

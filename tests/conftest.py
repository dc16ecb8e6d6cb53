import shutil
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from campaigns.catalogue import locate

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test sets are not in ../shared/data")
    return folder


@pytest.fixture
def campaign_from(tmp_path):
    """Loads a campaign from the text of its model, of its file (less `model`) and of any other files."""
    from engine.problem.campaign import load_campaign

    def load(model, campaign, **files):
        (tmp_path / "model.ant").write_text(model)
        (tmp_path / "campaign.toml").write_text(f'model = "model.ant"\n{campaign}')
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return load_campaign(tmp_path / "campaign.toml")

    return load


@pytest.fixture
def write(tmp_path):
    """Writes a campaign file, with `model.ant` and any other files beside it."""

    def write(text, model=None, **files):
        if model is None:
            shutil.copy(locate("pathway").with_name("model.ant"), tmp_path)
        else:
            (tmp_path / "model.ant").write_text(textwrap.dedent(model))
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(textwrap.dedent(content).lstrip())
        (tmp_path / "campaign.toml").write_text(textwrap.dedent(text), "utf-8")
        return tmp_path / "campaign.toml"

    return write


@pytest.fixture
def pathway(write):
    """Loads the pathway campaign with lines added at the top or to its tables, or with one text swapped."""
    from engine.problem.campaign import load_campaign

    def load(top="", swap=("", ""), files=None, **tables):
        text = locate("pathway").read_text()
        assert swap[0] in text
        text = f"{top}\n{text.replace(*swap)}"
        for table, lines in tables.items():
            if f"[{table}]\n" not in text:
                text += f"\n[{table}]\n"
            text = text.replace(f"[{table}]\n", f"[{table}]\n{textwrap.dedent(lines)}\n")
        return load_campaign(write(text, **(files or {})))

    return load

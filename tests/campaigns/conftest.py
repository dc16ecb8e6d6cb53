import shutil
import textwrap

import pytest

from campaigns.catalogue import locate
from engine.errors import InputError
from engine.problem.campaign import load_campaign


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


@pytest.fixture
def refusal():
    def refusal(load, *args, **kwargs):
        with pytest.raises(InputError) as caught:
            load(*args, **kwargs)
        message = str(caught.value)
        assert "campaign.toml: " in message
        assert "\n" not in message
        return message

    return refusal

from pathlib import Path

import pytest
from hypothesis import settings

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

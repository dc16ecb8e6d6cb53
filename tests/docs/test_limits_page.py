import re
from pathlib import Path

from engine import limits

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"


def test_the_page_states_every_limit_as_it_is_set():
    rows = re.findall(r"\| ([\d,]+)( MiB)? \| `(\w+)` \|", PAGE.read_text())
    stated = {name: int(size.replace(",", "")) * (2**20 if unit else 1) for size, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}

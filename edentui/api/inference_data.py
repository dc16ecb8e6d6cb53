"""The members for ArviZ."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np

from edentui.report.findings import Findings


def inference_data(found: Findings, model: str) -> Any:
    """ArviZ wants chains of equal length, and the members are a few draws each from hundreds of chains.

    So they make one chain, in which those from the same chain are neighbours. ArviZ's effective sample size
    then allows for their likeness. The sampler's own diagnostics are among the attributes.
    """
    try:
        import arviz
    except ModuleNotFoundError:
        raise ModuleNotFoundError("This needs ArviZ, an extra of EDEN+: `pip install arviz`.") from None

    names, members = found.run.version_space(found.fit, model)
    about = json.loads(str(found.run.belief(found.fit, model)["about"]))
    if lineage := about.get("lineage"):
        members = members[np.argsort(lineage["chains"], kind="stable")]
    posterior = dict(zip(names, members.T[:, None], strict=True))
    # ArviZ 1 needs Python 3.12, so both generations are in use.
    is_first_generation = arviz.__version__.startswith("0.")
    data = arviz.from_dict(posterior if is_first_generation else {"posterior": posterior})
    facts = {**(about.get("diagnostics") or {}), "log_evidence": about.get("log_evidence")}
    data.posterior.attrs |= {
        "inference_library": "eden-plus",
        "inference_library_version": version("eden-plus"),
        **{name: float(value) for name, value in facts.items() if value is not None},  # netCDF has no bool
    }
    return data

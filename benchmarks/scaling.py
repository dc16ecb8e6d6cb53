"""How a round's time and memory grow with ten times the experiments, the readings or the members."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from campaigns.catalogue import locate
from engine.design.advise import advise
from engine.design.situation import Rival, Situation
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


def _campaign(perturbations: int, times: int) -> str:
    doses = "\n".join(
        f"dose{k} = {{ price = {k % 7}, set = {{ S = {1 + k / 20} }} }}" for k in range(perturbations)
    )
    grid = f"{{ start = 0, stop = 20, step = {20 / times} }}"
    return f"""model = "model.ant"
budget = 1000
parameters = {{ vmax.bounds = [0.01, 100], Km.bounds = [0.01, 100], "k?".bounds = [0.001, 10] }}
noise = {{ absolute = 0.05, relative = 0.1 }}
assays = {{ pair = {{ price = 100, observe = ["S", "M", "P"], choose = 2, times = {grid} }} }}
[simulated_lab]
truth = {{ vmax = 2.4, Km = 3.1, k2 = 0.45, k3 = 0.12 }}
start = [{{ perturbation = "dose0", observe = ["M", "P"], times = {grid} }}]
[perturbations]
{doses}
"""


def _round(perturbations: int = 300, times: int = 200, members: int = 5_000) -> tuple[float, float]:
    """CPU seconds, and the peak of the memory allocated."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.ant").write_bytes(locate("pathway").with_name("model.ant").read_bytes())
        (Path(folder) / "campaign.toml").write_text(_campaign(perturbations, times))
        campaign = load_campaign(Path(folder) / "campaign.toml")
    settings, work = Settings(version_space=members), Work(InProcess())
    data = SimulatedLab(campaign, 0).start_data()

    def run() -> float:
        started, posterior = time.process_time(), Posterior(campaign.problem, data)
        belief = learn(posterior, None, settings, (0,), work)
        summarise(posterior, belief)
        advise(
            [Rival("", 1.0, posterior, belief)],
            Situation(campaign.problem.budget),
            lambda: settings,
            (1,),
            work,
        )
        return time.process_time() - started

    seconds = min(run(), run())
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def measure(quick: bool) -> str:
    base, rows = _round(), []
    larger = {"9,000 experiments": {"perturbations": 3_000}, "4,000 readings": {"times": 2_000}}
    for title, change in {"50,000 members": {"members": 50_000}, **({} if quick else larger)}.items():
        seconds, peak = _round(**change)
        rows.append(f"| {title} | {seconds / base[0]:.1f}× | {peak / base[1]:.1f}× |")
    return "\n".join(
        [
            "## Ten times the size\n",
            "One round of the pathway model on one core, with 900 experiments of 400 readings and 5,000",
            f"members, takes {base[0]:.1f} s and allocates {base[1] / 1e6:.0f} MB at most.",
            "The target is 12× or less.\n",
            "| With | Time | Memory |",
            "|---|---|---|",
            *rows,
        ]
    )

from benchmarks.processes import QUICK, write_pathway
from benchmarks.rounds import Player
from engine.desk.begin import begin
from engine.problem.campaign import load_campaign


def test_a_run_keeps_every_belief_but_only_the_last_curves(tmp_path):
    """Each fit's curves cover all the data so far. `benchmarks/storage.py` measures 200 rounds."""
    campaign = load_campaign(write_pathway(tmp_path, budget=10_000))
    run = begin(tmp_path / "run", campaign, QUICK | {"policy": "random", "version_space": 30}, simulated=True)
    Player(run).play_until(lambda state: state.round == 4)
    fits = run.state().fits
    kept = [(run.path / "store" / fit.curves[fit.leading_model]).exists() for fit in fits]
    assert kept == [False, False, True, True, True]
    assert all(len(run.version_space(fit)[1]) == 30 for fit in fits)
    assert len({curve.source for curve in run.curves(fits[-1]) if curve.kind == "prediction"}) == 1

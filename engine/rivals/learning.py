"""One round's fit of every model, so that their evidences can be compared.

A fit may allow for slips, drift and misfits, and its evidence pays the prior odds against each. That must not
rescue a wrong model. So a model keeps allowances that the leader does without only while it is in the running
with them. Otherwise it is judged under the leader's noise, which is the stated one if the leader fits.
And no model may plead drift where another fits without it, and what drift the leader has, all have.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.design.situation import Rival
from engine.fit.belief import Belief
from engine.fit.effort import Effort
from engine.fit.learner import learn
from engine.fit.likelihood.allowances import Allowances
from engine.fit.posterior import Posterior
from engine.problem.rivals.rivalry import Rivalry
from engine.record.models import LIVE
from engine.record.settings import Settings
from engine.rivals.lack_of_fit import with_lack_of_fit
from engine.rivals.odds import nearest_rival, weighed
from engine.rivals.verdict import fits, has_passed
from engine.workers.executor import Work

_THOROUGH = Effort(evidence_error=0.025)  # two such errors move a probability by less than 0.01
_DECIDING = Effort(evidence_error=0.01)
_SPARING, _SPARING_MEMBERS = Effort(share=0.1), 200


def learn_rivals(
    posteriors: Mapping[str, Posterior],
    rivalry: Rivalry | None,
    previous: Mapping[str, Belief],
    settings: Settings,
    seed: Sequence[int],
    work: Work,
) -> list[Rival]:
    """The most probable first. `previous` has the last round's beliefs, as far as there are any."""
    if rivalry is None or len(posteriors) == 1:
        [(name, posterior)] = posteriors.items()
        belief = learn(posterior, previous.get(name), settings, seed, work)
        # The last model left gets a verdict too, and dropping its rivals must not make it fit.
        return [Rival(name, 1.0, posterior, with_lack_of_fit(posterior, belief) if rivalry else belief)]
    return _Round(posteriors, rivalry, previous, settings, seed, work).run()


class _Round:
    def __init__(
        self,
        posteriors: Mapping[str, Posterior],
        rivalry: Rivalry,
        previous: Mapping[str, Belief],
        settings: Settings,
        seed: Sequence[int],
        work: Work,
    ) -> None:
        self._posteriors, self._rivalry, self._previous = posteriors, rivalry, previous
        self._settings, self._seed, self._work = settings, seed, work
        self._in_the_running = 1 - rivalry.decide_at
        self._beaten = min(LIVE, self._in_the_running / 10)
        self._beliefs: dict[str, Belief] = {}
        self._fits = 0

    def run(self) -> list[Rival]:
        known = self._previous.keys() & self._posteriors.keys()
        before = weighed(self._posteriors, self._previous, self._rivalry.weights) if known else []
        beaten = [rival.name for rival in before if rival.probability < self._beaten]
        for name in (name for name in self._posteriors if name not in beaten):
            self._fit(name, _THOROUGH)
        self._deny_needless_drift()
        spared = self._fit_the_beaten(beaten)
        self._deny_needless_drift()
        self._impose_the_leaders_noise(spared)
        self._firm_up()
        return self._ranked()

    def _fit_the_beaten(self, names: Sequence[str]) -> list[str]:
        """Sparingly, and then in full if one has come back. Gives those that have not."""
        leader, spared = self._ranked()[0], list(names)
        earlier = self._previous[leader.name].noise if leader.name in self._previous else {}
        # What the leader newly fails at, a beaten model may explain as it is stated.
        noise = None if _needs_more(leader.belief.noise, earlier) else leader.belief.noise
        for name in spared:
            self._fit(name, _SPARING, noise)
        while back := [r.name for r in self._ranked() if r.name in spared and r.probability >= self._beaten]:
            spared.remove(back[0])
            self._fit(back[0], _THOROUGH)
        return spared

    def _impose_the_leaders_noise(self, spared: Sequence[str]) -> None:
        """On those that lack its drift, and on those that have more excuses but are out of the running."""
        leader, *others = self._ranked()
        for rival in others:
            is_rescued = _needs_more(rival.belief.noise, leader.belief.noise)
            if _drifting(leader) - _drifting(rival):
                self._fit(rival.name, _SPARING if rival.name in spared else _THOROUGH, leader.belief.noise)
            elif is_rescued and rival.probability < self._in_the_running:
                self._fit(rival.name, self._effort_for(rival), leader.belief.noise)

    def _firm_up(self) -> None:
        """Where only the computing stands between the leader and a verdict, more of it is cheaper than a
        result. Each fit goes on from where it stopped."""
        rivals, decide_at = self._ranked(), self._rivalry.decide_at
        if rivals[0].probability < decide_at:
            return
        if not has_passed(rivals, decide_at):
            unsure = [rivals[0], nearest_rival(rivals)]
            unsure = [rival for rival in unsure if rival.belief.is_unconverged] or unsure
        else:
            unsure = [rivals[0]] if self._rivalry.aim == "model" and rivals[0].belief.is_unconverged else []
        for rival in unsure:
            name, noise = rival.name, rival.belief.noise
            self._fit(name, _THOROUGH if rival.belief.is_unconverged else _DECIDING, noise)
            self._beliefs[name] = replace(self._beliefs[name], noise=noise)  # with all that it had found

    def _deny_needless_drift(self) -> None:
        """A smooth misfit is likelier under drift than noise of the stated size is, and could win by it."""
        fitting = [rival for rival in self._ranked() if fits(rival)]
        for rival in self._ranked():
            steady = (each for each in fitting if _drifting(rival) - _drifting(each))
            if witness := next(steady, None):
                self._fit(rival.name, self._effort_for(rival), witness.belief.noise)

    def _ranked(self) -> list[Rival]:
        return weighed(self._posteriors, self._beliefs, self._rivalry.weights)

    def _effort_for(self, rival: Rival) -> Effort:
        return _SPARING if rival.probability < self._beaten else _THOROUGH

    def _fit(self, name: str, effort: Effort, noise: Allowances | None = None) -> None:
        settings, self._fits = self._settings, self._fits + 1
        if effort is _SPARING:
            members = min(settings.version_space or _SPARING_MEMBERS, _SPARING_MEMBERS)
            settings = replace(settings, version_space=members)
        work = replace(self._work, report=lambda progress: self._work.report({**progress, "model": name}))
        belief = learn(
            self._posteriors[name],
            self._beliefs.get(name) or self._previous.get(name),
            settings,
            (*self._seed, zlib.crc32(name.encode()), self._fits),
            work,
            effort,
            noise,
        )
        self._beliefs[name] = with_lack_of_fit(self._posteriors[name], belief)


def _drifting(rival: Rival) -> set[str]:
    return set(rival.belief.noise.get("correlation", {}))


def _needs_more(one: Allowances, other: Allowances) -> bool:
    return not _excuses(one) <= _excuses(other)


def _excuses(noise: Allowances) -> set[tuple[object, ...]]:
    return {
        *(("slip", each["data_set"], each["reading"]) for each in noise.get("outliers", [])),
        *(("misfit", each["data_set"], each["observable"]) for each in noise.get("inflation", [])),
        *(("drift", observable) for observable in noise.get("correlation", {})),
    }

"""A run of any length with made-up figures, written without an engine. For timing and testing its display."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from engine.record import events as ev
from engine.record.curves import Curve, to_arrays
from engine.record.folder import Folder
from engine.record.journal import JOURNAL, encode
from engine.record.reports import Band, Branch, Option, Outcome, ParameterReport, ResultRange, TreeReport
from engine.record.run import FORMAT, MARKER, RunDirectory
from engine.record.settings import Settings

PRICE = 400.0
RESULTS = [
    ResultRange(level="low", reading="A at 5", low=0.1, high=0.3, chance=0.4),
    ResultRange(level="high", reading="A at 5", low=2, high=9, chance=0.6),
]
ANY_RESULT = ResultRange(level="any", reading="A at 5", low=0.1, high=9, chance=1)


def experiment(number: int) -> str:
    return f"strain{number // 10}/pair:A+B{number % 10}"


def band(mean: float) -> Band:
    return {"mean": mean, "low": mean / 2, "high": mean * 2}


def tree(walks: int = 2000) -> TreeReport:
    def branches(depth: int, visits: int) -> list[Branch]:
        return [
            Branch(
                experiment=experiment(10 * depth + n),
                price=PRICE,
                visits=visits // (n + 2),
                left_param=0.2 + n / 10,
                left_pred=0.05 + n / 10,
                outcomes=[
                    Outcome(**result, next=branches(depth + 1, visits // (n + 2)))
                    for result in (RESULTS if depth == 1 else [ANY_RESULT] if depth == 0 else [])
                ],
            )
            for n in range(3)
        ]

    return TreeReport(
        walks=walks,
        planned_walks=2000,
        nodes=731,
        depth=3,
        leaders=branches(0, walks),
    )


class StagedRun:
    def __init__(self, path: Path, simulated: bool = True, menu: int = 30, title: str = "Staged") -> None:
        path.mkdir()
        Folder(path).write(MARKER, json.dumps({"format": FORMAT}).encode())
        self.run = RunDirectory(path)
        self._simulated = simulated
        self._events = self._rounds = self._proposals = 0
        items = [
            {"id": experiment(n), "description": f"Grow culture {n} and read two proteins", "price": PRICE}
            for n in range(menu)
        ]
        settings = asdict(Settings(approve=True))
        self.add(ev.Started(title, "", "campaign", self.run.store_json(items), 250_000, settings, simulated))
        self.curves = self.run.store_arrays(to_arrays(_curves()))

    def add(self, *events: ev.RunEvent) -> None:
        with (self.run.path / JOURNAL).open("ab") as journal:
            for event in events:
                self._events += 1
                journal.write(encode(event, self._events))

    def fit(self, **changes: Any) -> None:
        """`changes` are to its summary. Each fit leaves 0.8 of the spread."""
        error = 0.8**self._rounds
        summary = {
            "parameters": [
                ParameterReport(
                    name=f"k{n}",
                    estimate=n,
                    low=n / 2,
                    high=n * 2,
                    log=True,
                    target=True,
                    error=n / 50,
                    shrinkage=n / 50,
                )
                for n in range(1, 46)
            ],
            "modes": 1,
            "fit": {
                "thread_errors": [101.5, 99.25],
                "evaluations": 48_000,
                "members": 500,
                "planned_members": 500,
                "acceptance": 0.37,
            },
            "misfits": [],
            "undetermined": [],
            "notes": [],
            "predictions": {},
            "prediction_interval90": {},
            **changes,
        }
        scores = None
        if self._simulated:
            scores = ev.Scores(
                d_param=error / 2, d_pred=error, members_param=band(error), members_pred=band(9 * error)
            )
        stored, misfits = self.run.store_json(summary), len(summary["misfits"])
        self.add(
            ev.Fitted(
                self._rounds,
                stored,
                {ev.SOLE_MODEL: ""},
                {ev.SOLE_MODEL: self.curves},
                band(error),
                band(5 * error),
                scores,
                misfits,
                1.0,
            )
        )
        self._rounds += 1

    def propose(self, **changes: Any) -> ev.Offer:
        """`changes` are to what is said of the experiment."""
        self._proposals += 1
        chosen, *others = (
            Option(
                experiment=experiment(self._proposals + n),
                description=f"Grow culture {self._proposals + n} and read two proteins",
                price=PRICE,
                gain_param=0.3 - n / 10,
                gain_pred=0.6,
                pins={"k7": 0.25},
                then=[experiment(20), experiment(21)],
            )
            for n in range(3)
        )
        option = {**chosen, **changes}
        advice = self.run.store_json({"chosen": [option], "runners_up": others, "tree": tree(), "notes": []})
        offer = ev.Offer(id=f"p{self._proposals}", experiment=str(option["experiment"]), price=PRICE)
        self.add(ev.Proposed([offer], advice, 0.5))
        return offer

    def order(self) -> ev.Offer:
        offer = self.propose()
        self.add(ev.Approved(offer["id"], offer["experiment"], PRICE))
        return offer

    def play(self, rounds: int) -> None:
        self.fit()
        for _ in range(rounds):
            offer = self.order()
            self.add(ev.Received(offer["experiment"], offer["experiment"], offer["id"], PRICE, "", 12))
            self.fit()


def _curves() -> list[Curve]:
    times = np.linspace(0, 20, 101)
    median = 10 * times * np.exp(-times / 4) + 0.1
    bands = np.outer([0.7, 1, 1.3], median)
    readings = np.array([[2, 4, 8, 20], [12, 15, 11, 1], [0, 0, 0, -1]], dtype=float)
    return [
        Curve(
            source, kind, "wild_type", name, times, bands, bands[::2], readings[:, : 4 * (kind == "measured")]
        )
        for source, kind, name in [
            ("first", "measured", "A"),
            ("first", "hidden", "B"),
            ("overexpressed", "prediction", "A"),
        ]
    ]

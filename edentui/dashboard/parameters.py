"""The unknowns with their intervals, and what to know before trusting them."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType

from rich.text import Text

from edentui.dashboard.look import meter
from edentui.dashboard.panel import Live, Panel
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import View
from edentui.terminal import wording
from edentui.terminal.text import estimate_and_interval, number, percent, safe
from engine.record.reports import ParameterReport


class ParameterRows(Rows[ParameterReport], Live):
    TITLE = "Least determined first"
    COLUMNS = (
        Column("unknown", 18, grow=1),
        Column("estimate", 8, right=True),
        Column("From", 8, right=True),
        Column("To", 8, right=True),
        Column("best fit", 9, right=True, needs=84),
        Column("of prior", 9, right=True, needs=56),
        Column(" share of D_param", 17, grow=1, needs=74),
    )
    _total = 0.0
    _widened = False
    _best: Mapping[str, float] = MappingProxyType({})

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        reports = wording.worst_first(view.summary) if view.summary else []
        if view.fit and len(view.fit.probabilities) > 1:
            self.border_title = safe(f"{self.TITLE}, in {view.fit.leading_model}")
        self._total = sum(report["error"] ** 2 for report in reports if report["target"])
        self._best = view.summary.get("best_fit", {}) if view.summary else {}
        cause = "for a misfit" if view.summary and wording.is_widened(view.summary["misfits"]) else ""
        cause = "until the fit converges" if view.summary and wording.is_unconverged(view.summary) else cause
        self._widened = bool(cause)
        self.border_subtitle = f"[$error]widened {cause}" if cause else ""
        self.show(reports, empty="Estimates come with the first fit.")

    def identity(self, item: ParameterReport) -> str:
        return item["name"]

    def cells(self, item: ParameterReport) -> Sequence[Cell]:
        estimate, *ends = estimate_and_interval(item["estimate"], item["low"], item["high"])
        interval = [Text(end, "red" if self._widened else "") for end in ends]
        return (
            item["name"],
            Text(estimate, "bold"),
            *interval,
            number(self._best[item["name"]]) if self._best else "",
            percent(item["shrinkage"]),
            partial(self._share, item),
        )

    def _share(self, report: ParameterReport, width: int) -> Text:
        if not report["target"]:
            return Text(" not a target", "dim")
        share = report["error"] ** 2 / self._total if self._total else 0.0
        colour = "red" if report["shrinkage"] > 0.5 else "yellow" if report["shrinkage"] > 0.15 else "green"
        return Text.assemble(f" {percent(share):>4} ", meter(share, width - 6, colour))


class FindingsPanel(Panel):
    def watches(self, view: View) -> object:
        return view.fit, view.why_idle

    def draw(self, view: View, width: int) -> Text:
        if not view.summary:
            return Text("No fit yet.", "dim")
        lines = [safe(f"{wording.misfit(found)}.", "red") for found in view.summary["misfits"]]
        if lines:
            caution = wording.misfit_caution(view.summary["misfits"])
            lines.insert(0, Text(f"No parameters explain all the data. {caution}", "bold red"))
        if outliers := view.summary.get("outliers"):
            lines.append(
                Text("These readings count as slips, and are kept from the fit. S overrules.", "bold yellow")
            )
            lines += [safe(f"{wording.slip(found)}.", "yellow") for found in outliers]
        lines += [
            safe(f"Predicted {kind} of {observable} in {name}: {value} (90%: {low} to {high})")
            for name, observable, kind, value, low, high in wording.predicted_summaries(view.summary)
        ]
        lines += [safe(line, "bold yellow") for line in view.why_idle]
        lines += [safe(wording.spread(each)) for each in view.summary.get("spreads", [])]
        lines += [safe(remark, "yellow") for remark in wording.remarks(view.summary)]
        return Text("\n").join(lines or [Text("No misfit or undetermined combination was found.", "dim")])

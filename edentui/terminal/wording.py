"""The engine's reports in plain words. What is returned may hold the user's text."""

from collections.abc import Mapping, Sequence
from typing import Any

from edentui.terminal.text import counted, estimate_and_interval, number, percent
from engine.record.profiles import ProfileReport
from engine.record.reports import (
    Combination,
    Diagnostics,
    Misfit,
    Option,
    Outlier,
    ParameterReport,
    Progress,
    ResultRange,
    SpreadReport,
    Summary,
)
from engine.record.state import Purchase, RunState

SLIP_CAUTION = (
    "Slips are kept from the fit. Correct the result if it is mistyped, or overrule with `eden slip`."
)


def activity(progress: Progress) -> str:
    """The counts behind the phase and its fraction, after the name of the rival that is being fitted."""
    return ": ".join(filter(None, [progress.get("model"), _counts(progress)]))


def _counts(progress: Progress) -> str:
    if tree := progress.get("tree"):
        return f"{tree['walks']:,} of {counted(tree['planned_walks'], 'walk')}"
    if not (fit := progress.get("fit")):
        return ""
    if progress["phase"] == "sampling":
        diagnostics = fit.get("diagnostics")
        return _mixing(diagnostics) if diagnostics else "tempering"
    return counted(fit["evaluations"], "evaluation")


def convergence(diagnostics: Diagnostics) -> str:
    return f"{'converged' if diagnostics['converged'] else 'not converged'}: {_mixing(diagnostics)}"


def is_unconverged(summary: Summary) -> bool:
    """A fit by an earlier release has no diagnostics, and is not said to be."""
    diagnostics = summary.get("diagnostics")
    return diagnostics is not None and not diagnostics["converged"]


def _mixing(diagnostics: Diagnostics) -> str:
    effective = counted(round(diagnostics["effective_members"]), "effective member")
    return f"{effective}, R-hat {diagnostics['r_hat']:.3f}"


def quality(summary: Summary) -> str:
    """How good the fit is, in a line. A fit by an earlier release has none."""
    diagnostics, evidence = summary.get("diagnostics"), summary.get("log_evidence")
    if not diagnostics or evidence is None:
        return ""
    error = max(summary.get("log_evidence_error") or 0, 0.01)
    return f"The sampler has {convergence(diagnostics)}. The log-evidence is {evidence:,.2f} ± {error:.2f}."


def misfit(found: Misfit) -> str:
    size = number(found["sigmas"], 2)
    where = f", most {_moment(found['time'])}" if "time" in found else ""
    return f"'{found['observable']}' in '{found['data_set']}' is off by {size} times its noise{where}"


def is_widened(misfits: Sequence[Misfit]) -> bool:
    """A lack of fit that only all residuals together show changes no fit. 0.1.0 did not store the factor."""
    return any("widened" not in found or found["widened"] > 1 for found in misfits)


def misfit_caution(misfits: Sequence[Misfit]) -> str:
    effect = (
        "are widened to allow for this"
        if is_widened(misfits)
        else "do not allow for this, and may be too narrow"
    )
    return f"The intervals {effect}. Check the data, the noise and the model."


def slip(found: Outlier) -> str:
    return (
        f"'{found['observable']}' {_moment(found['time'])} in '{found['data_set']}' reads "
        f"{number(found['value'], 6)}, where the model has {number(found['expected'])}"
    )


def _moment(time: float | None) -> str:
    """JSON has null for the infinite time of a steady state."""
    return "at the steady state" if time is None or time == float("inf") else f"at time {number(time, 6)}"


def profile_ends(profile: ProfileReport) -> list[str]:
    return ["open" if end is None else number(end, 4) for end in profile["interval95"]]


PROFILE_HEADINGS = ("Unknown", "Best fit", "From", "To")


def profile_rows(profiles: Mapping[str, ProfileReport]) -> list[tuple[str, ...]]:
    return [(name, number(each["best"], 4), *profile_ends(each)) for name, each in profiles.items()]


def combination(found: Combination) -> str:
    """A product of powers, such as `vmax / Km^0.5`."""
    powers = sorted(found["powers"].items(), key=lambda item: -item[1])
    terms = ""
    for name, power in powers:
        size = number(abs(power), 2)
        terms += (" × " if power > 0 else " / ") + (name if size == "1" else f"{name}^{size}")
    return terms.removeprefix(" × ") if terms.startswith(" × ") else f"1{terms}"


def spread(report: SpreadReport) -> str:
    """How much a quantity differs, and apart from that, how well this is known."""
    size, low, high = (percent(value) if report["log"] else number(value, 2) for value in report["spread"])
    doubt = "as stated" if report["spread"][1] == report["spread"][2] else f"90%: {low} to {high}"
    least, most = (number(value, 3) for value in report["range90"])
    return (
        f"{report['name']} differs between {report['level']}s by {size} ({doubt}). "
        f"Nine in ten new ones have {least} to {most}."
    )


def remarks(summary: Summary) -> list[str]:
    """What to know before trusting the estimates, misfits apart."""
    left_open = ", ".join(combination(found).replace(" ", "") for found in summary["undetermined"])
    lines = [f"The data leave undetermined: {left_open}."] if left_open else []
    if summary["modes"] > 1:
        lines.insert(0, f"{summary['modes']} distinct sets of parameters explain the data.")
    return lines + summary["notes"]


def predicted_summaries(summary: Summary) -> list[tuple[str, str, str, str, str, str]]:
    """Rows of prediction, observable, kind (such as "auc"), estimate, and the 90% interval's ends."""
    predictions: Any = summary["predictions"]
    intervals: Any = summary["prediction_interval90"]
    rows = []
    for name, parts in predictions.items():
        swept = [key for key in parts if key != "time" and key not in intervals[name]]
        for kind, values in ((kind, each) for kind, each in parts.items() if isinstance(each, dict)):
            for observable, value in values.items():
                interval = intervals[name][kind][observable]
                for k, (each, ends) in enumerate(
                    zip(value, interval, strict=True) if swept else [(value, interval)]
                ):
                    doses = [
                        f"{key} = {number(parts[key][k * len(parts[key]) // len(value)], 6)}" for key in swept
                    ]
                    rows.append(
                        (", ".join([name, *doses]), observable, kind, *estimate_and_interval(each, *ends))
                    )
    return rows


def worst_first(summary: Summary) -> list[ParameterReport]:
    """The targets, and then the other unknowns."""
    return sorted(summary["parameters"], key=lambda report: (not report["target"], -report["error"]))


def gains(state: RunState, purchase: Purchase) -> tuple[float | None, float | None]:
    """The shares of the spread in D_param and in D_pred that went in the first fit to use a result."""
    if purchase.round is None or not 0 < purchase.round < len(state.fits):
        return None, None
    before, after = state.fits[purchase.round - 1 : purchase.round + 1]
    param, pred = (
        1 - new["mean"] / old["mean"] if old and new and old["mean"] > 0 else None
        for old, new in ((before.spread_param, after.spread_param), (before.spread_pred, after.spread_pred))
    )
    # Two models' unknowns are not on one scale.
    is_one_model = before.leading_model == after.leading_model and purchase.round not in state.model_changes
    return param if is_one_model else None, pred


def change(gain: float | None) -> str:
    """A share removed from an error, as the change in that error."""
    if gain is None:
        return ""
    if gain <= -9:
        return f"×{number(1 - gain, 2)}"
    size = percent(abs(gain)).lstrip(">")
    return size if size in ("0%", "-") else f"-{size}" if gain > 0 else f"+{size}"


def changes(param: float | None, pred: float | None) -> str:
    return f"D_param {change(param)}" + ("" if pred is None else f", D_pred {change(pred)}")


def expected(option: Option) -> str:
    """Its gains, each with its Monte Carlo error where that shows."""

    def one(name: str, gain: float, error: float | None) -> str:
        return f"{name} {change(gain)}" + (f" ± {100 * error:.0f}" if error and error >= 0.005 else "")

    parts = [one("D_param", option["gain_param"], option.get("gain_param_error"))]
    if option["gain_pred"] is not None:
        parts.append(one("D_pred", option["gain_pred"], option.get("gain_pred_error")))
    if (models := option.get("gain_models")) is not None:
        parts.append(one("doubt between models", models, None))
    return ", ".join(parts)


def share_left(share: float | None) -> str:
    return "" if share is None else f"{number(100 * share, 3)}%"


def result_range(found: ResultRange, brief: bool = False) -> str:
    """Such as `y at 5 is low, 0.1 to 0.3 (49%)`."""
    span = " to ".join(dict.fromkeys([number(found["low"], 3), number(found["high"], 3)]))
    value = span if found["level"] == "middle" else found["level"] if brief else f"{found['level']}, {span}"
    return f"{found['reading']} is {value} ({percent(found['chance'])})"


def follow_ups(option: Option) -> list[str]:
    """What would be bought next: a line for each kind of result that changes it."""
    found = option.get("follow_ups", [])
    if len(found) > 1:
        return [f"if {result_range(each)}: {each['experiment']}" for each in found]
    if found:
        return [f"{found[0]['experiment']}, whether the result is high or low"]
    return [" → ".join(option["then"])] if option["then"] else []

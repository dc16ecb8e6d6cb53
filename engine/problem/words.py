"""Experiments in plain words, for the review screen and the order sheet."""

import math
from collections.abc import Sequence

from engine.decimals import format_number
from engine.problem.schema.menu import AssaySpec, PerturbationSpec, ProtocolSpec, StepSpec
from engine.problem.setting import Setting

_SHOWN_TIMES = 8
CHANGES = {"set": "set {} to {}", "scale": "multiply {} by {}", "add": "add {1} to {0}"}


def listing(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def perturbation(name: str, spec: PerturbationSpec) -> str:
    parts = [spec.description] if spec.description else []
    parts += [f"as condition {spec.condition}"] if spec.condition else []
    parts += [f"start in {' or '.join(spec.start_state)}"] if spec.start_state else []
    parts += _changes(spec)
    parts += map(_step, spec.steps)
    return f"{name} ({'; '.join(parts)})" if parts else name


def _step(step: StepSpec) -> str:
    times = [_times(step.at.numbers)] if step.at.numbers else []
    times += [f"t = {', '.join(step.at.formulas)}"] if step.at.formulas else []
    over = f", evenly over {_value(step.over)}" if step.over else ""
    return f"{listing(_changes(step))} at {listing(times)}{over}"


def lanes(perturbations: Sequence[str]) -> str:
    return f"Under {listing(perturbations)}{', side by side' * (len(perturbations) > 1)}"


def whom(assay: AssaySpec, subjects: int) -> str:
    if assay.subject is not None:
        return f", in subject {assay.subject}"
    return f", in each of {subjects:,} new subjects" if subjects > 1 else ""


def when(assay: AssaySpec) -> str:
    if assay.is_window:
        first, last = map(format_number, assay.times)
        times = f"{assay.choose_times} time{'s' * (assay.choose_times != 1)} between {first} and {last}"
    else:
        times = (f"{assay.choose_times} of " if assay.choose_times else "") + _times(sorted(set(assay.times)))
    for name, series in assay.series.items():
        doses = f"{series.choose} chosen values of {name}" if series.choose else _listed(name, series.values)
        times += f", for each of {doses}"
    return times + _ending(assay)


def allowed(setting: Setting) -> str:
    """What the search may choose for it."""
    lower, upper = format_number(setting.lower), format_number(setting.upper)
    if not setting.values:
        text = f"{lower} to {upper}" + (f" in steps of {format_number(setting.step)}" if setting.step else "")
    elif len(setting.values) > _SHOWN_TIMES:
        text = f"any of {len(setting.values):,} values from {lower} to {upper}"
    else:
        text = f"any of {', '.join(map(format_number, setting.values))}"
    if setting.at:
        text += f", changing at {_times(setting.at)}"
    return text + (f", at least {format_number(setting.spacing)} apart" if setting.spacing else "")


def reveal(names: Sequence[str], assay: AssaySpec) -> str:
    return f"Measure {listing(names)} directly{_ending(assay)}"


def _ending(assay: AssaySpec) -> str:
    manner = f", in {assay.replicates} replicates" if assay.replicates > 1 else ""
    manner += f", as counts among {assay.count} fresh individuals each time" if assay.count else ""
    return f"{manner}. {assay.description}".rstrip()


def _times(times: Sequence[float]) -> str:
    if times[-1] == math.inf:
        return listing([*([_times(times[:-1])] if times[:-1] else []), "the steady state"])
    return _listed("t", times, "times")


def _listed(name: str, numbers: Sequence[float], plural: str = "") -> str:
    if len(numbers) > _SHOWN_TIMES:
        ends = f"from {format_number(numbers[0])} to {format_number(numbers[-1])}"
        return f"{len(numbers)} {plural or f'values of {name}'} {ends}"
    return f"{name} = {', '.join(map(format_number, numbers))}"


def _value(value: float | str) -> str:
    return value if isinstance(value, str) else format_number(value)


def _changes(spec: ProtocolSpec | StepSpec) -> list[str]:
    return [
        template.format(target, _value(value))
        for key, template in CHANGES.items()
        for target, value in getattr(spec, key, {}).items()
    ]

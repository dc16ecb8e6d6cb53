"""Experiments in plain words, for the review screen and the order sheet."""

from collections.abc import Sequence

from engine.decimals import format_number
from engine.problem.schema import AssaySpec, PerturbationSpec, ProtocolSpec, StepSpec

_SHOWN_TIMES = 8
CHANGES = {"set": "set {} to {}", "scale": "multiply {} by {}", "add": "add {1} to {0}"}


def listing(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def perturbation(name: str, spec: PerturbationSpec) -> str:
    parts = [spec.description] if spec.description else []
    parts += [f"as condition {spec.condition}"] if spec.condition else []
    parts += [f"start in {' or '.join(spec.start_state)}"] if spec.start_state else []
    parts += _changes(spec)
    parts += [f"{listing(_changes(step))} at {_times(step.at)}" for step in spec.steps]
    return f"{name} ({'; '.join(parts)})" if parts else name


def lanes(perturbations: Sequence[str]) -> str:
    return f"Under {listing(perturbations)}{', side by side' * (len(perturbations) > 1)}"


def when(assay: AssaySpec) -> str:
    chosen = f"{assay.choose_times} of " if assay.choose_times else ""
    return chosen + _times(sorted(set(assay.times))) + _ending(assay)


def reveal(names: Sequence[str], assay: AssaySpec) -> str:
    return f"Measure {listing(names)} directly{_ending(assay)}"


def _ending(assay: AssaySpec) -> str:
    manner = f", in {assay.replicates} replicates" if assay.replicates > 1 else ""
    manner += f", as counts among {assay.count} fresh individuals each time" if assay.count else ""
    return f"{manner}. {assay.description}".rstrip()


def _times(times: Sequence[float]) -> str:
    if len(times) > _SHOWN_TIMES:
        return f"{len(times)} times from {format_number(times[0])} to {format_number(times[-1])}"
    return f"t = {', '.join(map(format_number, times))}"


def _changes(spec: ProtocolSpec | StepSpec) -> list[str]:
    return [
        template.format(target, value if isinstance(value, str) else format_number(value))
        for key, template in CHANGES.items()
        for target, value in getattr(spec, key, {}).items()
    ]

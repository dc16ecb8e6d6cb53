"""LLVM text becomes machine code for this processor, and machine code is loaded."""

import itertools
import os
import threading
from functools import cache

import llvmlite
import llvmlite.binding as llvm

from engine.errors import InputError

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

IS_X86 = llvm.get_process_triple().startswith("x86_64")

# EDEN_CPU names an older processor, so that unlike machines give the same numbers.
_OLDER = os.environ.get("EDEN_CPU")
_CHOICES = ("generic", "haswell") if IS_X86 else ("generic",)
if _OLDER and _OLDER not in _CHOICES:  # LLVM would abort the process
    raise InputError(f"EDEN_CPU is '{_OLDER}', but can only be {' or '.join(_CHOICES)}")
_CPU = _OLDER or llvm.get_host_cpu_name()
_FEATURES = "" if _OLDER else llvm.get_host_cpu_features().flatten()
_lock = threading.Lock()
_library_numbers = itertools.count()

IDENTITY = f"{llvm.get_process_triple()} {_CPU} {_FEATURES} {llvmlite.__version__}"
HAS_AVX512 = "+avx512f" in _FEATURES
LANES = 8 if HAS_AVX512 else 4  # float64 lanes that are worth one vector


def _machine(effort: int) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(_CPU, _FEATURES, opt=effort, reloc="pic", codemodel="small")


def assemble(text: str, effort: int) -> bytes:
    """An object file. Straight-line code gains nothing from the effort 2, which is slow on it."""
    with _lock, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        machine = _machine(effort)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        if effort:
            module.verify()
        if effort == 2:
            options = llvm.create_pipeline_tuning_options(speed_level=2)
            options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
        return machine.emit_object(module)


@cache
def _linker() -> llvm.LLJIT:
    return llvm.create_lljit_compiler(use_jit_link=True)


def load(code: bytes, names: list[str]) -> llvm.ResourceTracker:
    """The functions' addresses by name. The code stays in memory as long as the answer does."""
    with _lock:
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            library.export_symbol(name)
        return library.link(_linker(), f"library{next(_library_numbers)}")

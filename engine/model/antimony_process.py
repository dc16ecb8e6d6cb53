"""A script: translates the Antimony file FILE to SBML in TARGET, within SECONDS of processor time.

It runs as a process of its own, since libAntimony has one global state, cannot be interrupted, and on some
short inputs runs for hours or overflows the stack.
"""

import resource
import sys

REFUSED, NOT_INSTALLED = 3, 4


def translate(file: str, target: str, seconds: str) -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not 0 <= resource.getrlimit(resource.RLIMIT_CPU)[1] <= int(seconds):
        # The soft limit ends it with SIGXCPU, which the parent can tell from a kill.
        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds) + 1))
    try:
        import antimony
    except ImportError:
        return NOT_INSTALLED

    if antimony.loadAntimonyFile(file) >= 0 and antimony.writeSBMLFile(target, antimony.getMainModuleName()):
        return 0
    sys.stderr.buffer.write(antimony.getLastError().encode())
    return REFUSED


if __name__ == "__main__":
    sys.exit(translate(*sys.argv[1:]))

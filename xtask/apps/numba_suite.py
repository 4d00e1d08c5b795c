"""Runs numba-cuda's own tests, and prints their results in Markdown.

Usage: numba_suite.py JOURNAL [MODULE...]

After a crash or a time-out, or when it is run again with the same journal, it goes on with the next test.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from numba_plugin import CRASHED, read_journal

SECONDS_FOR_A_TEST = 600
PYTEST_ENDED = (0, 1, 5)

# Skips that would be the same on one NVIDIA GPU of capability 8.6. Any other counts as a failure.
NOT_OURS = {
    "Need several GPUs": r"more than 1 gpus|multiple GPUs|two GPUs|two d\w+ (CCs|compute capabilities)",
    "Need capability 8.9 or later": r"FP8 is not supported|cc >= 9|CC 9",
    "Need test binaries, headers or tools that the wheels lack": (
        r"binaries|TEST_BIN_DIR|nvJitLink not installed|nvdisasm|cuobjdump|conda|curand_kernel"
    ),
    "Are turned off by their authors, or are for another platform, version or setting": (
        r"Issue #|PR #|Windows only|CUDA >= 12|(?i:numpy) [12]|Typeguard|Python 3|not yet implemented|no longer exist"
        r"|insert_unresolved_ref|un-vendored|old union format|Relocation information|nvJitLink available|simulator"
        r"|usable with hardware|^Skipped$|stride semantics|CUDA_DEBUG_POLY|writes are preventable|CUDASIM"
    ),
}

CAUSES = {
    "A crash or a time-out": re.escape(CRASHED),
    "Memory cannot be shared between processes": r"cuIpc",
    "Skipped for want of CuPy or PyTorch, whose published builds cannot run": r"import '(cupy|torch)'|requires CuPy",
    "A cooperative grid has at most one block for each core": r"grid size .* exceeds the limit|coop(erative)? grid",
    "Expect the register count of NVIDIA's compiler": r"test_set_registers",
    "Numba and numba-cuda overwrite each other's cache index": r"CUDAAndCPUCachingTest",
}


def run(journal: Path, modules: list[str]) -> None:
    command = [sys.executable, "-m", "pytest", "-p", "numba_plugin", "-p", "no:cacheprovider", "--quiet", "--tb=short"]
    command += ["-o", "consider_namespace_packages=true", "-o", f"pythonpath={Path(__file__).parent}"]
    command += [f"--journal={journal}", f"--timeout={SECONDS_FOR_A_TEST}", "--timeout-method=thread"]
    command += ["--benchmark-disable", "--continue-on-collection-errors", "--pyargs"]
    command += [f"numba.cuda.tests.{module}" for module in modules] or ["numba.cuda.tests"]
    while True:
        before = read_journal(journal)
        status = subprocess.run(command, check=False).returncode
        if read_journal(journal) == before:
            if status not in PYTEST_ENDED:
                raise RuntimeError(f"pytest ended with {status} before any test")
            return


def group(groups: dict[str, str], text: str) -> str | None:
    return next((name for name, pattern in groups.items() if re.search(pattern, text)), None)


def table(heading: str, counts: Counter[str]) -> str:
    rows = "".join(f"| {name} | {count} |\n" for name, count in counts.most_common())
    return f"| {heading} | Tests |\n|---|--:|\n{rows}" if rows else ""


def main() -> None:
    journal = Path(sys.argv[1])
    run(journal, sys.argv[2:])
    passed, failed, left_out = 0, Counter[str](), Counter[str]()
    for test, (outcome, message) in read_journal(journal).items():
        if outcome == "passed":
            passed += 1
        elif outcome == "skipped" and (reason := group(NOT_OURS, message)):
            left_out[reason] += 1
        else:
            failed[group(CAUSES, f"{test}\n{message}") or f"`{test}`"] += 1
    print("\nResults:", passed, failed.total(), left_out.total())
    print(table("Failures", failed), table("Skips that do not count", left_out), sep="\n")


if __name__ == "__main__":
    main()

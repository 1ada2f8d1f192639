"""Run the GPU's tests, compute-sanitizer and the GPU benchmark, within eight minutes.

It needs no network, goes on past a failure or a missing tool, and leaves a log of each step.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpufacade.backend.choice import choose

ROOT = Path(__file__).parents[1]
CHECKING_SECONDS, ALL_SECONDS = 280, 470

# Memory from CuPy's pool would hide overruns from the sanitizer.
_UNPOOLED_PYTEST = "import cupy, pytest; cupy.cuda.set_allocator(None); exit(pytest.main())"
_SANITIZED = ("tests/backend/test_primitives.py", "tests/backend/test_pipeline.py")
_TOOLS = {
    "memcheck": (),
    # These two read parents while other threads lower them by atomics, as union-find must.
    "racecheck": ("--kernel-name-exclude", "regex=join_(downhill|equals)"),
}


def _run(command: list[str] | None, log: Path, seconds: float) -> str:
    if command is None:
        return "not run: compute-sanitizer is not on the PATH"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, stdout=output, stderr=subprocess.STDOUT, start_new_session=True
        )
        try:
            return "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            return "ran out of time"
        finally:
            if process.returncode is None:  # with its children, which would disturb the benchmark
                os.killpg(process.pid, signal.SIGKILL)


def _checks(rehearse: bool) -> dict[str, list[str] | None]:
    pytest = [sys.executable, "-m", "pytest"]
    options = ["-q", "-p", "no:cacheprovider", *(("-k", "emulated") if rehearse else ("-m", "gpu"))]
    if rehearse:  # the emulator does the sanitizer's work
        return {"tests": [*pytest, *options, *_SANITIZED, "tests/backend/test_on_gpu.py"]}
    workers = str(min(8, max(1, (os.cpu_count() or 1) // 2)))
    checks: dict[str, list[str] | None] = {"tests": [*pytest, *options, "-n", workers]}
    sanitizer = shutil.which("compute-sanitizer")
    for tool, extra in _TOOLS.items():
        prefix = [str(sanitizer), "--tool", tool, "--error-exitcode", "1", *extra]
        tests = [sys.executable, "-c", _UNPOOLED_PYTEST, *options, *_SANITIZED]
        checks[tool] = [*prefix, "--report-api-errors", "no", *tests] if sanitizer else None
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_check", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="photos; synthetic ones by default")
    parser.add_argument("--out", type=Path, default=Path("out/gpu"), help="for logs and figures")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator; no figures")
    options = parser.parse_args()
    if not options.rehearse and (choice := choose()).name != "cuda":
        parser.exit(1, f"There is no GPU to check: {choice.reason}. Try --rehearse.\n")
    out, start = options.out.resolve(), time.monotonic()
    out.mkdir(parents=True, exist_ok=True)

    checks = _checks(options.rehearse)
    with ThreadPoolExecutor(len(checks)) as pool:
        ends = pool.map(
            lambda step: _run(checks[step], out / f"{step}.log", CHECKING_SECONDS), checks
        )
        outcomes = dict(zip(checks, ends, strict=True))
    benchmark = [sys.executable, "-m", "bench.gpu", "--json", str(out / "benchmark.json")]
    benchmark += [str(options.folder.resolve())] if options.folder else []
    benchmark += ["--rehearse"] if options.rehearse else []
    left = ALL_SECONDS - (time.monotonic() - start)
    outcomes["benchmark"] = _run(benchmark, out / "benchmark.log", left)

    for step in outcomes:
        if checks.get(step, benchmark):
            print(f"== {step}", *(out / f"{step}.log").read_text().splitlines()[-40:], sep="\n")
    where = "the emulator, which says nothing of a GPU" if options.rehearse else "the GPU"
    print(f"== On {where}, in {time.monotonic() - start:.0f} s; the logs are in {out}")
    for step, outcome in outcomes.items():
        print(f"{step}: {outcome}")
    return any(outcome != "passed" for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())

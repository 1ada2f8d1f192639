"""Run the GPU's tests, the GPU benchmark and compute-sanitizer, each within eight minutes.

It needs no network, goes on past a failure or a missing tool, and writes its results as it goes.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from gpufacade.backend.choice import choose

ROOT = Path(__file__).parents[1]
STEP_SECONDS = 470

Command = list[str]

_PYTEST_OPTIONS = ("-q", "-p", "no:cacheprovider", "--continue-on-collection-errors")
_NOT_SANITIZED = (
    "--ignore=tests/backend/test_on_gpu.py",  # too large
    "--ignore=tests/backend/test_device.py",  # forks, and has no kernel of its own
)
_SANITIZER_OPTIONS = ("--error-exitcode", "1", "--report-api-errors", "no")
_TOOLS = {
    "memcheck": (),
    # These two read parents while other threads lower them by atomics, as union-find must.
    "racecheck": ("--kernel-name-exclude", "regex=join_(downhill|equals)"),
}


def _run(commands: list[Command], log: Path, seconds: float) -> str:
    """Run commands side by side into one log, and say how that ended."""
    deadline = time.monotonic() + seconds
    with log.open("w") as output:
        processes = [
            subprocess.Popen(
                command,
                cwd=ROOT,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            for command in commands
        ]
    try:
        statuses = [process.wait(deadline - time.monotonic()) for process in processes]
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        for process in processes:
            if process.poll() is None:  # with its children, which would disturb the next step
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    return "failed" if any(statuses) else "passed"


def _run_tests(log: Path, arguments: list[str], shares: int, wrapper: Command) -> str:
    """Run the tests that pytest's arguments select, in processes that the wrapper starts."""
    records = log.with_suffix(".jsonl")
    records.write_text("")
    python = [*wrapper, sys.executable, "-m", "bench.gpu_pytest", "--records", str(records)]
    commands = [
        [*python, "--share", str(index), str(shares), *_PYTEST_OPTIONS, *arguments]
        for index in range(shares)
    ]
    ending = _run(commands, log, STEP_SECONDS)
    counts = Counter(json.loads(line)["outcome"] for line in records.read_text().splitlines())
    if ending == "passed" and not counts["passed"]:
        return "failed: no test ran"
    tally = [f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")]
    return f"{ending}: {', '.join(tally)}"


def _selection(rehearse: bool) -> list[str]:
    return ["-k", "emulated"] if rehearse else ["-m", "gpu"]


def _shares(cores_for_each: int) -> int:
    return min(max(len(os.sched_getaffinity(0)) // cores_for_each, 1), 8)


def tests(options: argparse.Namespace) -> dict[str, str]:
    log = options.out / "tests.log"
    return {"tests": _run_tests(log, _selection(options.rehearse), _shares(2), [])}


def benchmark(options: argparse.Namespace) -> dict[str, str]:
    figures = options.out / "benchmark.json"
    figures.unlink(missing_ok=True)  # an earlier run's must not pass for this one's
    command = [sys.executable, "-m", "bench.gpu", "--json", str(figures)]
    command += [str(options.folder.resolve())] if options.folder else []
    command += ["--backbone", str(options.backbone.resolve())] if options.backbone else []
    command += ["--rehearse"] if options.rehearse else []
    return {"benchmark": _run([command], options.out / "benchmark.log", STEP_SECONDS)}


def sanitizers(options: argparse.Namespace) -> dict[str, str]:
    arguments = [*_selection(options.rehearse), *_NOT_SANITIZED]
    if options.rehearse:  # the emulator does the work of both tools
        return {"emulator": _run_tests(options.out / "emulator.log", arguments, _shares(2), [])}
    name = "compute-sanitizer"
    sanitizer = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")

    def run(tool: str) -> str:
        log = options.out / f"{tool}.log"
        if sanitizer is None:
            for earlier in (log, log.with_suffix(".jsonl")):
                earlier.write_text("")
            return f"failed: {name} is not on the PATH"
        wrapper = [sanitizer, "--tool", tool, *_SANITIZER_OPTIONS, *_TOOLS[tool]]
        return _run_tests(log, ["--unpooled", *arguments], _shares(4), wrapper)

    with ThreadPoolExecutor(len(_TOOLS)) as pool:
        return dict(zip(_TOOLS, pool.map(run, _TOOLS), strict=True))


STEPS = {"tests": tests, "benchmark": benchmark, "sanitizers": sanitizers}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_check", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="photos; synthetic ones by default")
    parser.add_argument("--only", choices=STEPS, help="run just this step")
    parser.add_argument("--out", type=Path, default=Path("out/gpu"), help="for logs and figures")
    parser.add_argument("--backbone", type=Path, help="a copy from bench.gpu_backbone")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator; no figures")
    options = parser.parse_args()
    if not options.rehearse and (choice := choose()).name != "cuda":
        parser.exit(1, f"There is no GPU to check: {choice.reason}. Try --rehearse.\n")
    options.out = options.out.resolve()
    options.out.mkdir(parents=True, exist_ok=True)

    where = "the emulator, which says nothing of a GPU" if options.rehearse else "the GPU"
    verdicts, all_passed = [], True
    for step in [options.only] if options.only else STEPS:
        start = time.monotonic()
        for name, outcome in STEPS[step](options).items():
            all_passed &= outcome.startswith("passed")
            verdicts.append(f"{name} {outcome} ({time.monotonic() - start:.0f} s on {where})")
            log = options.out / f"{name}.log"
            lines = log.read_text(errors="replace").splitlines()
            print(f"== {name}", *lines[-40:], sep="\n", flush=True)
            with log.open("a") as file:
                print(f"\n{verdicts[-1]}", file=file)
    print(f"== The logs are in {options.out}", *verdicts, sep="\n")
    return not all_passed


if __name__ == "__main__":
    sys.exit(main())

"""whyoom beside a real engine: `run --mend` on the scenes that fail, and `explain --url` on those that spill."""

import contextlib
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lab import cgroup, command, process, runner
from lab.engines import ENGINES
from lab.engines.base import PATIENCE, read, within
from lab.engines.pytorch import PythonEngine
from lab.install import CACHE, HOME, LAB
from lab.trial import Trial

MENDING = "whyoom: mending"
# How long whyoom gets to act on a request that failed.
REACTION = 30


@dataclass
class Stage:
    trial: Trial
    place: process.Place
    variables: dict[str, str]
    words: list[str]

    def start(self, words: list[str], variables: dict[str, str]) -> "subprocess.Popen[bytes]":
        # A job that a script puts in the background ignores Ctrl-C, and its children would too.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        joining = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.place.cgroup)]
        with self.place.log.open("a") as log:
            return subprocess.Popen(
                joining + words,
                env=variables,
                cwd=self.place.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def is_ready(self) -> bool:
        """By the part of the log since the last start."""
        latest = self.place.folder / "latest"
        latest.write_text(read(self.place.log).rsplit(MENDING, 1)[-1])
        return ENGINES[self.trial.release.engine].is_ready(latest)

    def tries(self) -> int:
        return read(self.place.log).count(MENDING)

    def answers(self) -> bool:
        """Whoever accepts a shorter context sends a shorter prompt."""
        contexts = re.findall(r"shorten the context to ([\d,]+)", read(self.place.log))
        prompt = min([self.trial.prompt, *(int(tokens.replace(",", "")) - 100 for tokens in contexts)])
        return ENGINES[self.trial.release.engine].ask(replace(self.trial, prompt=prompt))[0] == 200


@contextlib.contextmanager
def staged(trial: Trial, kept_log: Path) -> Iterator[Stage]:
    engine, parsed = ENGINES[trial.release.engine], command.parse(trial.command)
    assert parsed
    process.STATE.mkdir(parents=True)
    with (
        tempfile.TemporaryDirectory(dir=CACHE, prefix="trial-") as name,
        process.neighbour(trial),
        cgroup.limited(min(parsed.memory or runner.MOST_RAM, runner.MOST_RAM)) as members,
    ):
        place = process.Place(Path(name), Path(name) / "log", members)
        place.log.touch()
        engine.write_model(trial, place.folder)
        variables = process.environment(trial) | engine.variables | parsed.variables
        if isinstance(engine, PythonEngine):
            variables["PATH"] = f"{write_launcher(trial, place.folder, parsed.words[0])}:{variables['PATH']}"
        try:
            yield Stage(trial, place, variables, parsed.words)
        finally:
            kept_log.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(place.log, kept_log)
            shutil.rmtree(process.STATE)


def write_launcher(trial: Trial, folder: Path, program: str) -> Path:
    """A program of the engine's name, which starts it as the lab does. Each try imports the engine afresh."""
    (folder / "trial").write_bytes(pickle.dumps(trial))
    launcher = folder / "bin" / program
    launcher.parent.mkdir()
    settings = f"PYTHONPATH={LAB.parent} WHYOOM_LAB={CACHE} LD_PRELOAD="
    launcher.write_text(f'#!/bin/sh\n{settings} exec {sys.executable} -m lab.live {program} "$@"\n')
    launcher.chmod(0o755)
    return launcher.parent


def launch(words: list[str]) -> int:
    trial: Trial = pickle.loads(Path("trial").read_bytes())
    process.STATE = Path(os.environ["STAND_IN_STATE"])
    variables = {name: value for name, value in os.environ.items() if name.startswith(("VLLM_", "SGLANG_", "PYTORCH_"))}
    place = process.Place(Path.cwd(), Path(f"/proc/{os.getpid()}/fd/1"), Path(os.devnull))
    poll = ENGINES[trial.release.engine].start(trial, command.Command(variables, words), place)
    within(float("inf"), lambda: poll() is not None)
    status = poll() or 0
    return status if status >= 0 else 128 - status


def serves_in_the_end(stage: Stage, whyoom: "subprocess.Popen[bytes]") -> bool:
    while within(PATIENCE, lambda: whyoom.poll() is not None or stage.is_ready()) and whyoom.poll() is None:
        tries = stage.tries()
        if stage.answers():
            return True
        if not has_moved_on(stage, whyoom, tries):
            break
    return False


def has_moved_on(stage: Stage, whyoom: "subprocess.Popen[bytes]", tries: int) -> bool:
    return within(REACTION, lambda: whyoom.poll() is not None or stage.tries() > tries)


def mend(binary: str, trial: Trial, kept_log: Path) -> str:
    """`mended`, `declined` where whyoom knew no rewrite, `void` where nothing failed, or what went wrong."""
    with staged(trial, kept_log) as stage:
        whyoom = stage.start([binary, "run", "--mend", "--", *stage.words], stage.variables)
        serves = serves_in_the_end(stage, whyoom)
        if whyoom.poll() is None:
            whyoom.send_signal(signal.SIGINT)
        whyoom.wait(PATIENCE)
        if not within(2, lambda: not stage.place.cgroup.read_text()):
            return "left a process"
        if serves:
            return "mended" if stage.tries() else "void"
        return "failed after a rewrite" if stage.tries() else "declined"


def examined(binary: str, stage: Stage) -> dict[str, Any]:
    url = f"localhost:{ENGINES[stage.trial.release.engine].port}"
    printed = subprocess.check_output([binary, "explain", "--json", "--url", url], env=stage.variables, cwd=HOME)
    with stage.place.log.open("ab") as log:
        log.write(printed)
    return dict(json.loads(printed))


def logged_layers(stage: Stage) -> tuple[int, int]:
    on_gpu, layers = re.findall(r"offloaded (\d+)/(\d+) layers", read(stage.place.log))[-1]
    return int(on_gpu), int(layers)


def examine(binary: str, trial: Trial, kept_log: Path) -> str:
    """`mended` if the spill is named, and its first fix, given to a shell, leaves a server that is called healthy."""
    with staged(trial, kept_log) as stage:
        server = stage.start(stage.words, stage.variables)
        within(PATIENCE, lambda: server.poll() is not None or stage.is_ready())
        if not stage.answers() or len(set(logged_layers(stage))) == 1:
            return "void"
        report = examined(binary, stage)
        if report["cause"] != "cpu-spill":
            return f"called {report['cause']}"
        found = report["servers"][0]
        print(f"  {found['gpu_layers']} of {found['layers']} layers; the log says {logged_layers(stage)}", flush=True)
        restart = found["fixes"][0]["command"]
        # Another model is no restart of this one.
        if not restart or restart.startswith("ollama run"):
            return "declined"
        # A new shell has none of the variables that the server was given.
        shell = process.environment(trial) | ENGINES[trial.release.engine].variables
        if restart.startswith("curl"):
            stage.start(["bash", "-c", restart], shell).wait(PATIENCE)
        else:
            with stage.place.log.open("a") as log:
                print(MENDING, restart, file=log)
            typed = stage.start(["bash", "-c", restart], shell)
            within(PATIENCE, lambda: typed.poll() is not None or stage.is_ready())
            stage.trial = replace(trial, prompt=8)
            if not stage.answers():
                return "failed after a rewrite"
        if len(set(logged_layers(stage))) > 1:
            return "still spills"
        cause = examined(binary, stage)["cause"]
        return "mended" if cause == "no-failure" else f"healthy, but called {cause}"


if __name__ == "__main__":
    sys.exit(launch(sys.argv[1:]))

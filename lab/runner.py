"""Runs a trial, or recalls what came of it."""

import dataclasses
import hashlib
import json
import re
import shutil
import tempfile
from pathlib import Path

from lab import cgroup, command, process
from lab.cards import GIB
from lab.engines import ENGINES
from lab.install import CACHE, HOME, LAB
from lab.trial import End, Outcome, Trial

# An engine that goes astray must be killed before it fills the machine.
MOST_RAM = 14 * GIB
# How the engines turn down a flag, a value, or a pair of flags.
REFUSAL = re.compile(
    r"error: invalid argument|error while handling argument|error: (unrecognized arguments|argument |ambiguous option)"
    r"|validation errors? for \w+Config|unexpected keyword argument|^SyntaxError|^NameError|requires flash_attn",
    re.MULTILINE,
)


def run(trial: Trial) -> Outcome:
    """Outcomes are kept under the lab's folder, so that judging a new whyoom runs only what it prints anew."""
    kept = CACHE / "outcomes" / f"{hashlib.sha256(repr(trial).encode()).hexdigest()[:20]}.json"
    if not kept.exists():
        outcome = run_afresh(trial)
        if outcome.end == End.TIMED_OUT:
            return outcome
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(dataclasses.asdict(outcome)))
    fields = json.loads(kept.read_text())
    return Outcome(**fields | {"end": End(fields["end"])})


def run_afresh(trial: Trial) -> Outcome:
    engine, parsed = ENGINES[trial.release.engine], command.parse(trial.command)
    assert parsed, f"not a command of an engine: {trial.command}"
    HOME.mkdir(exist_ok=True)
    process.STATE.mkdir(parents=True)
    said_before = cgroup.kernel_lines() if parsed.memory else []
    try:
        with (
            tempfile.TemporaryDirectory(dir=CACHE, prefix="trial-") as name,
            process.neighbour(trial) as neighbour_pid,
            cgroup.limited(min(parsed.memory or MOST_RAM, MOST_RAM)) as members,
        ):
            place = process.Place(Path(name), Path(name) / "log", members)
            place.log.touch()
            engine.write_model(trial, place.folder)
            outcome = engine.follow(trial, engine.start(trial, parsed, place), place.log)
    finally:
        shutil.rmtree(process.STATE)
    if parsed.memory and (kills := cgroup.kernel_lines()[len(said_before) :]):
        # Docker's client says nothing of the signal.
        outcome.log = outcome.log.removesuffix("Killed\n") + "\n".join(["$ sudo dmesg | tail -2", *kills[-2:], ""])
    if outcome.end == End.FAILED and REFUSAL.search(outcome.log):
        outcome.end = End.REFUSED
    outcome.neighbour_pid = neighbour_pid
    outcome.log = scrub(outcome.log, trial, name)
    outcome.routes = {route: scrub(reply, trial, name) for route, reply in outcome.routes.items()}
    return outcome


def scrub(text: str, trial: Trial, folder: str) -> str:
    """Gives this machine's folders the names that they would have on anyone's."""
    places = {
        folder: "/home/user",
        str(trial.release.prefix): f"/opt/{trial.release.engine}",
        str(trial.release.stand_in): "/usr/lib/x86_64-linux-gnu",
        str(HOME): "/home/user",
        str(LAB): "/opt/lab",
        str(CACHE): "/var/cache",
    }
    for ours, theirs in places.items():
        text = text.replace(ours, theirs)
    text = re.sub(r'(?<=")/[^"\s]*(?=/lib/python3\.\d+/(?!site-packages))', "/usr", text)
    return re.sub(r"/home/conda/feedstock_root/build_artifacts/\S+?/work", "/build", text)

"""Follows a printed fix as a person would: gives the trial that results, or None if the lab cannot do what it says."""

import json
import re
from dataclasses import replace

from lab import command
from lab.engines.ggml import gguf_path
from lab.trial import Trial
from lab.weightless.gguf import QUANTS
from lab.weightless.published import PUBLISHED

CALLS = ("from_pretrained(", "TrainingArguments(", "set_per_process_memory_fraction(", "batch_size = ")


def follow(trial: Trial, printed: str, neighbour_pid: int) -> Trial | None:
    if trial.script and any(call in printed for call in CALLS):
        return edit_script(trial, printed)
    followed = trial
    for step in re.split(r"(?: &)?\n|&& |; | &$", printed.replace("\\\n", " ")):
        followed = take_step(followed, step.strip(), neighbour_pid)
    return None if followed == trial and printed != trial.command else followed


def take_step(trial: Trial, step: str, neighbour_pid: int) -> Trial:
    if trial.neighbour and re.fullmatch(rf"(sudo )?kill (-\w+ )?{neighbour_pid}", step):
        return replace(trial, neighbour=0)
    if limit := re.match(r"docker update .*(--memory[ =]\S+)", step):
        return replace(trial, command=re.sub(r"--memory \S+", limit[1], trial.command))
    if step.startswith("export ") and not trial.command.startswith("docker"):
        return replace(trial, command=f"{step.removeprefix('export ')} {trial.command}")
    parsed = command.parse(step)
    if trial.release.engine == "ollama" and not (parsed and parsed.words[:2] == ["ollama", "serve"]):
        return change_ollama(trial, step)
    return launch(trial, step, parsed) if parsed else trial


def launch(trial: Trial, step: str, parsed: command.Command) -> Trial:
    if trial.script:
        return replace(trial, command=step) if parsed.words == trial.command.split()[-2:] else trial
    if trial.release.engine == "llama.cpp":
        quant = next((quant for quant in QUANTS if gguf_path(trial.shape, quant) in parsed.words), None)
        if not quant:
            return trial
        trial = replace(trial, quant=quant)
    elif trial.release.engine != "ollama" and not any(word.endswith(trial.shape.name) for word in parsed.words):
        return trial
    # Whoever accepts a shorter context sends a shorter prompt, and whoever accepts more ranks gets the cards.
    if context := re.search(r" (?:-c|--ctx-size|--max-model-len|--context-length)[ =](\d+)\b", step):
        trial = replace(trial, prompt=min(trial.prompt, max(8, int(context[1]) - 100)))
    if ranks := re.search(r" (?:-tp|--tp|--tp-size|--tensor-parallel-size)[ =](\d+)", step):
        trial = replace(trial, cards=trial.cards[:1] * int(ranks[1]))
    return replace(trial, command=step)


def change_ollama(trial: Trial, step: str) -> Trial:
    """A new request replaces the options. A parameter, or a variable of the service, is added to what there was."""
    if smaller := PUBLISHED.get(step.removeprefix("ollama run ")):
        return replace(trial, shape=smaller, quant="Q4_K_M") if smaller != trial.shape else trial
    if request := re.search(r"^curl .*-d '(.*)'", step):
        return replace(trial, options=tuple(json.loads(request[1]).get("options", {}).items()))
    parameters = {name: int(value) for name, value in re.findall(r"\b(num_[a-z]+)\W{1,3}?(-?\d+)", step)}
    trial = replace(trial, options=tuple((dict(trial.options) | parameters).items()))
    for setting in re.findall(r"OLLAMA_\w+=\w+", step):
        if trial.command.endswith("ollama serve"):
            trial = replace(trial, command=trial.command.replace("ollama serve", f"{setting} ollama serve"))
    return trial


def edit_script(trial: Trial, printed: str) -> Trial:
    """The printed lines take the place of the statement that makes the same call."""
    call = next(call for call in CALLS if call in printed)
    lines = [printed if call in line else line for line in trial.script.split("\n")]
    return replace(trial, script="\n".join(lines))

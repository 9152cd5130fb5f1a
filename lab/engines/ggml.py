"""llama.cpp and Ollama."""

import json
import re
import subprocess
import threading
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from lab import process
from lab.engines.base import PATIENCE, Engine, read, within
from lab.install import HOME
from lab.process import Poll
from lab.trial import End, Outcome, Trial
from lab.weightless import ollama_store
from lab.weightless.gguf import Gguf
from lab.weightless.published import ollama_tag
from lab.weightless.shape import Shape

# Layers in RAM go to the stand-in for a short prompt too, as they do for a long one. The CPU would really multiply.
VARIABLES = {"STAND_IN_READS_ZERO": "1", "GGML_OP_OFFLOAD_MIN_BATCH": "1"}
# `-fa auto` tries a batch of one token for each of up to four slots, and turns itself off if that leaves the CPU.
ABOVE_THE_FLASH_TRIAL = {"GGML_OP_OFFLOAD_MIN_BATCH": "5"}


def gguf_path(shape: Shape, quant: str) -> str:
    return f"models/{shape.short_name}-{quant}.gguf"


class LlamaCpp(Engine):
    port = 8080
    routes: ClassVar[list[str]] = ["/props", "/slots", "/metrics"]
    variables: ClassVar[dict[str, str]] = VARIABLES | ABOVE_THE_FLASH_TRIAL | {"LLAMA_ARG_THREADS": "1"}

    def write_model(self, trial: Trial, folder: Path) -> Path:
        file = folder / gguf_path(trial.shape, trial.quant)
        file.parent.mkdir(exist_ok=True)
        Gguf(trial.shape, trial.quant).write(file)
        return file

    def is_ready(self, log: Path) -> bool:
        return "server is listening" in read(log)

    def has_spilled(self, trial: Trial, outcome: Outcome) -> bool:
        is_chosen = re.search(r" (-ngl|--n-gpu-layers|--gpu-layers|-ot|-ncmoe|--n-cpu-moe)[ =]", trial.command)
        on_gpu, layers = re.findall(r"offloaded (\d+)/(\d+) layers", outcome.log)[-1]
        return on_gpu != layers and not is_chosen


class Ollama(Engine):
    port = 11434
    routes: ClassVar[list[str]] = ["/api/ps", "/api/version"]
    variables: ClassVar[dict[str, str]] = VARIABLES | {"OLLAMA_NO_CLOUD": "1"}

    def write_model(self, trial: Trial, folder: Path) -> Path:
        return ollama_store.write(Gguf(trial.shape, trial.quant), HOME)

    def is_ready(self, log: Path) -> bool:
        return 'msg="inference compute"' in read(log)

    def request(self, trial: Trial) -> dict[str, object]:
        options = {"num_predict": 1, **dict(trial.options)}
        return {"model": ollama_tag(trial.shape), "prompt": "hi", "stream": False, "options": options}

    def ask(self, trial: Trial) -> tuple[int, str]:
        # Threads that spin while they wait for each other make a busy machine crawl.
        return self.call("/api/generate", self.request(replace(trial, options=(*trial.options, ("num_thread", 1)))))

    def follow(self, trial: Trial, poll: Poll, log: Path) -> Outcome:
        """Ollama loads nothing unasked. So without a prompt, it is asked, and left once it has placed the layers."""
        if trial.prompt:
            return super().follow(trial, poll, log)
        within(PATIENCE, lambda: self.is_ready(log))
        request = threading.Thread(target=self.ask, args=[trial], daemon=True)
        request.start()
        within(PATIENCE, lambda: "offloaded" in read(log) or not request.is_alive())
        return Outcome(End.ANSWERED if "offloaded" in read(log) else End.FAILED, read(log))

    def client_lines(self, trial: Trial, status: int, reply: str) -> str:
        lines = f"\n$ curl localhost:11434/api/generate -d '{json.dumps(self.request(trial))}'\n"
        if status != 200:
            return f"{lines}{reply}\n"
        listing = subprocess.run(["ollama", "ps"], env=process.environment(trial), capture_output=True, check=False)
        return f"{lines}$ ollama ps\n{listing.stdout.decode()}"

    def has_spilled(self, trial: Trial, outcome: Outcome) -> bool:
        models = json.loads(outcome.routes["/api/ps"])["models"]
        is_chosen = "num_gpu" in dict(trial.options)
        return any(model["size_vram"] < model["size"] for model in models) and not is_chosen

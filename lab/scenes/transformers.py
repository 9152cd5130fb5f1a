"""Scenes for programs that use transformers."""

import random
from dataclasses import dataclass, replace

from lab.cards import GIB, Card
from lab.install import Release
from lab.scenes.scene import Kind, Scene, gib, pick_card, pick_model
from lab.trial import End, Trial
from lab.weightless import hub
from lab.weightless.shape import Shape

# One pass, since `generate` asks the GPU when to stop, and no kernel answers.
GENERATE = """import torch
from transformers import AutoModelForCausalLM
{before}
model = AutoModelForCausalLM.from_pretrained("{name}", {loading})
input_ids = torch.ones((1, {tokens}), dtype=torch.long, device="cuda")
with torch.inference_mode():
    output = model(input_ids, logits_to_keep=1)
print(output.logits.argmax(-1))
"""
IN_BATCHES = """import torch
from transformers import AutoModelForCausalLM

model = AutoModelForCausalLM.from_pretrained("{name}", dtype=torch.bfloat16, device_map="cuda")
prompts = torch.ones((64, {tokens}), dtype=torch.long, device="cuda")
batch_size = {batch}
with torch.inference_mode():
    for batch in prompts.split(batch_size):
        print(model(batch, logits_to_keep=1).logits.argmax(-1))
"""
TRAIN = """import torch
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

model = AutoModelForCausalLM.from_pretrained("{name}", dtype=torch.bfloat16, device_map="cuda")
rows = [{{"input_ids": [5] * {tokens}, "labels": [5] * {tokens}}}] * 64
args = TrainingArguments("out", per_device_train_batch_size={batch}, max_steps=2, save_strategy="no")
Trainer(model=model, args=args, train_dataset=rows).train()
"""
ON_THE_GPU = 'dtype=torch.bfloat16, device_map="cuda"'


@dataclass
class Draw:
    release: Release
    card: Card
    shape: Shape

    def __post_init__(self) -> None:
        self.weights = hub.weights(self.shape)
        self.share = self.weights / self.card.total
        self.sizes = f"{gib(self.weights)} of 16-bit weights on a card of {gib(self.card.total)}"

    def generating(self, loading: str = ON_THE_GPU, tokens: int = 32, before: str = "") -> Trial:
        return self.running(GENERATE.format(name=self.shape.name, loading=loading, tokens=tokens, before=before))

    def running(self, script: str) -> Trial:
        return Trial(self.release, (self.card,), self.shape, "python generate.py", script=script)

    def training(self, batch: int, tokens: int) -> Trial:
        script = TRAIN.format(name=self.shape.name, batch=batch, tokens=tokens)
        return Trial(self.release, (self.card,), self.shape, "python train.py", script=script)


def draw(rng: random.Random, release: Release) -> Draw:
    return Draw(release, pick_card(rng, "rtx3070 rtx4090"), pick_model(rng))


def large_model(rng: random.Random, release: Release) -> Scene | None:
    it = draw(rng, release)
    if not 1.1 < it.share < 2.5:
        return None
    return Scene(it.generating(), "weights-exceed-memory", f"{it.sizes}.")


def full_precision(rng: random.Random, release: Release) -> Scene | None:
    it = draw(rng, release)
    if not 0.55 < it.share < 0.8 or it.weights > 8 * GIB:
        return None
    trial = it.generating('dtype=torch.float32, device_map="cuda"')
    return Scene(trial, "weights-exceed-memory", f"{it.sizes} fit, but float32 doubles them.")


def eager_attention(rng: random.Random, release: Release) -> Scene | None:
    it, tokens = draw(rng, release), rng.choice([8192, 12000, 16384, 24000])
    scores = 4 * it.shape.heads * tokens**2
    if it.weights + 2.5 * tokens * it.shape.cache_per_token > 0.8 * it.card.total or scores < it.card.total:
        return None
    trial = it.generating(f'{ON_THE_GPU}, attn_implementation="eager"', tokens=tokens)
    return Scene(trial, "activation-peak", f"{it.sizes}; eager attention over {tokens} tokens needs {gib(scores)}.")


def many_sequences(rng: random.Random, release: Release) -> Scene | None:
    it, batch, tokens = draw(rng, release), rng.choice([16, 32, 64]), rng.choice([1024, 2048, 4096])
    cache = batch * tokens * it.shape.cache_per_token
    if it.share > 0.7 or not 1.1 < (it.weights + cache) / it.card.total < 1.6:
        return None
    why = f"{it.sizes}; {batch} prompts of {tokens} tokens need {gib(cache)} of cache, and their activations."
    trial = it.running(IN_BATCHES.format(name=it.shape.name, batch=batch, tokens=tokens))
    return Scene(trial, "kv-cache-too-large", why, ("activation-peak",))


def fine_tuning(rng: random.Random, release: Release) -> Scene | None:
    it = draw(rng, release)
    if not 0.28 < it.share < 0.7:
        return None
    why = f"{it.sizes}; gradients and AdamW's two moments make that {gib(4 * it.weights)}."
    return Scene(it.training(1, rng.choice([64, 128])), "training-state-too-large", why)


def training_batch(rng: random.Random, release: Release) -> Scene | None:
    it, batch, tokens = draw(rng, release), rng.choice([8, 16, 32]), rng.choice([1024, 2048])
    logits = 4 * batch * tokens * it.shape.vocabulary
    if it.share > 0.15 or logits < 0.5 * it.card.total:
        return None
    why = (
        f"{it.sizes} fit with their optimiser state; the logits of {batch} × {tokens} tokens take {gib(logits)} a copy."
    )
    return Scene(it.training(batch, tokens), "activation-peak", why)


def neighbour(rng: random.Random, release: Release) -> Scene | None:
    it = draw(rng, release)
    if not 0.25 < it.share < 0.75:
        return None
    held = int(it.card.total - it.weights * rng.uniform(0.4, 0.9))
    why = f"{it.sizes} fit, but another process holds {gib(held)}."
    return Scene(replace(it.generating(), neighbour=held), "memory-held-by-others", why)


def process_cap(rng: random.Random, release: Release) -> Scene | None:
    it, cap = draw(rng, release), rng.choice([0.2, 0.3, 0.5])
    if not 1.1 * cap < it.share < 0.75:
        return None
    trial = it.generating(before=f"\ntorch.cuda.set_per_process_memory_fraction({cap})")
    return Scene(trial, "memory-fraction-too-low", f"{it.sizes} fit, but the program caps itself at {cap} of it.")


def spill(rng: random.Random, release: Release) -> Scene | None:
    it = draw(rng, release)
    if not 1.0 < it.share < 1.35:
        return None
    trial = it.generating('dtype=torch.bfloat16, device_map="auto"')
    return Scene(trial, "cpu-spill", f"{it.sizes}, so accelerate leaves layers in RAM.", ends=(End.SPILLED,))


KINDS: list[Kind] = [
    large_model,
    full_precision,
    eager_attention,
    many_sequences,
    fine_tuning,
    training_batch,
    neighbour,
    process_cap,
    spill,
]

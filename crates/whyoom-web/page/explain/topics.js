// What the visitor can tell whyoom, and the words and pickers for each thing.

/** @import { Options } from "../types.js" */

/**
 * @typedef {object} Topic
 * @property {string} label
 * @property {string} ask
 * @property {Record<string, string>} picks The usual answers: each value, with its words.
 * @property {Record<string, string>} [all] Every answer, where nothing can be typed.
 * @property {string} [hint] For the box in which an answer is typed.
 * @property {string[]} [suggestions] For that box.
 */

const SYMPTOMS = {
  refused: "An “out of memory” error",
  slow: "It is very slow",
  killed: "It is killed",
  frozen: "The computer freezes",
  grows: "Memory use keeps growing",
  crash: "It crashes",
};

/** @type {Topic} */
export const SYMPTOM = { label: "Symptom", ask: "What happens?", picks: SYMPTOMS, all: SYMPTOMS };

/** Each is added to the model's name. */
export const FORMATS = {
  Q4_K_M: "Q4_K_M (usual in Ollama)",
  Q8_0: "Q8_0",
  AWQ: "AWQ or GPTQ",
  FP8: "FP8",
  "16-bit": "16-bit",
};

/** @param {string[]} values */
function asTheyAre(values) {
  return Object.fromEntries(values.map((value) => [value, value]));
}

/** Under the names of `explain`'s flags. @param {Options} options @returns {Record<string, Topic>} */
export function topicsOf({ engines, gpus, models }) {
  return {
    symptom: SYMPTOM,
    engine: {
      label: "Engine",
      ask: "Which program runs the model?",
      picks: asTheyAre(["Ollama", "llama.cpp", "LM Studio", "vLLM", "transformers"]),
      all: asTheyAre(engines),
    },
    model: {
      label: "Model",
      ask: "Which model is it? Pick its size, or type its name.",
      picks: asTheyAre(["4B", "8B", "14B", "32B", "70B"]),
      hint: "e.g. Llama 3.1 8B",
      // With its publisher, a name would mean the 16-bit checkpoint, and most people run a smaller one.
      suggestions: models.map((repository) => repository.replace(/.*\//, "")),
    },
    context: {
      label: "Context",
      ask: "How long is the context, in tokens?",
      picks: asTheyAre(["4k", "8k", "32k", "128k"]),
      hint: "e.g. 16384",
    },
    gpu: {
      label: "GPU",
      ask: "Which GPU do you have? Give its name, or its VRAM.",
      picks: { ...asTheyAre(["RTX 4060", "RTX 3060 12GB", "RTX 3090", "RTX 4090", "RTX 5090"]), none: "No GPU" },
      hint: "e.g. RX 6800, 16GB",
      suggestions: gpus.map(({ name }) => name),
    },
    gpus: { label: "How many", ask: "How many GPUs?", picks: {}, hint: "1" },
    ram: {
      label: "RAM",
      ask: "How much RAM does the computer have?",
      picks: asTheyAre(["8GB", "16GB", "32GB", "64GB", "128GB"]),
      hint: "e.g. 48GB",
    },
  };
}

/** @typedef {{ command: string, gpu: string, gpus?: string }} Example */

/** @satisfies {Record<string, Example>} */
export const EXAMPLES = {
  vLLM: { command: "vllm serve meta-llama/Llama-3.1-8B-Instruct", gpu: "NVIDIA GeForce RTX 4090" },
  "llama.cpp": {
    command: "llama-server -m Qwen3-14B-Q4_K_M.gguf -ngl 99 -c 32768",
    gpu: "NVIDIA GeForce RTX 3060 12GB",
  },
  Ollama: {
    command: "OLLAMA_CONTEXT_LENGTH=32768 ollama serve &\nollama run gemma3:27b",
    gpu: "Apple M4 Pro 48GB",
  },
  "Compose file": {
    command: `services:
  llm:
    image: vllm/vllm-openai:v0.11.0
    gpus: all
    ipc: host
    command: --model Qwen/Qwen3-32B --tensor-parallel-size 2`,
    gpu: "NVIDIA L40S",
    gpus: "2",
  },
  "Two models": {
    command: `vllm serve Qwen/Qwen3-8B --max-model-len 8192 &
vllm serve Qwen/Qwen3-4B --max-model-len 8192 --port 8001`,
    gpu: "NVIDIA L40S",
  },
  "Just a model": { command: "Qwen/Qwen3-8B", gpu: "Jetson Orin NX 16GB" },
};

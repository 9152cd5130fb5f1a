import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { basis, copied, drop, open, paste, press, settled, url, whyoom, write } from "./support.js";

const address = `${url}#/fit`;

const SHARED_CARD = `services:
  embed:
    image: vllm/vllm-openai:v0.11.0
    depends_on: [chat]
    gpus: all
    command: --model Qwen/Qwen3-4B --max-model-len 4096
  chat:
    image: vllm/vllm-openai:v0.11.0
    gpus: all
    command: --model Qwen/Qwen3-8B --max-model-len 16384
`;
const SHAPE = { hidden_size: 2048, intermediate_size: 5632, num_hidden_layers: 20, num_attention_heads: 16 };
const CONFIG = JSON.stringify({ model_type: "llama", vocab_size: 32000, max_position_embeddings: 8192, ...SHAPE });

const fit = (words, input) => whyoom(["fit", "--json", "--offline", ...words], input);

/** The program's JSON for a command, on the page's GPUs. */
async function printed(page, command, ...flags) {
  const [gpu, gpus] = [await page.inputValue("#fit select"), await page.inputValue("#fit [name=gpus]")];
  const question = /\s/.test(command) ? ["--file", "-"] : [command];
  return fit(["--gpu", gpu, ...(gpus ? ["--gpus", gpus] : []), ...flags, ...question], command);
}

async function ask(page, command, gpu) {
  await page.selectOption("#fit select", { label: gpu });
  await page.fill("#command", command);
  await settled(page);
}

test("each example gives the program's JSON", async (t) => {
  const page = await open(t, { address });
  const examples = await page.locator("#fit-examples button").all();
  assert.ok(examples.length >= 5);
  for (const example of examples) {
    await example.click();
    const answer = await copied(page, "Copy as JSON");
    assert.equal(answer, await printed(page, await page.inputValue("#command")));
    assert.ok(JSON.parse(answer).model.parameters > 1e9);
  }
});

test("other engines, extras and unknown models give the program's JSON", async (t) => {
  const page = await open(t, { address });
  for (const [command, gpu] of [
    ["python -m sglang.launch_server --model-path Qwen/Qwen3-30B-A3B", "H100"],
    ["trtllm-serve meta-llama/Llama-3.1-70B-Instruct", "A100 40GB"],
    ["llama-server -m gemma-3-27b-it-Q4_K_M.gguf --mmproj eyes.gguf -md gemma-3-1b-it-Q8_0.gguf", "RX 7900 XTX"],
    ["ollama run qwen3:32b", "Jetson Orin Nano 8GB"],
    ["vllm serve nobody/unheard-of", "L4"],
  ]) {
    await ask(page, command, gpu);
    assert.equal(await copied(page, "Copy as JSON"), await printed(page, command), command);
  }
});

test("a pod that names its GPU needs no other, and a model's name may have spaces", async (t) => {
  const page = await open(t, { address });
  const pod = `kind: Pod
metadata: {name: llm}
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-L40S}
  containers:
    - image: vllm/vllm-openai:v0.11.0
      args: [--model, Qwen/Qwen3-32B, -tp, "2"]
      resources: {limits: {nvidia.com/gpu: 2}}
`;
  await ask(page, pod, "Choose…");
  assert.equal(await copied(page, "Copy as JSON"), fit(["--file", "-"], pod));
  await ask(page, "Llama 3.1 8B", "Choose…");
  assert.equal(await page.textContent("#verdict"), "Choose your GPU.");
  await ask(page, "Llama 3.1 8B", "L4");
  assert.equal(await copied(page, "Copy as JSON"), fit(["--gpu", "l4", "Llama 3.1 8B"]));
});

test("every launch is shown, with the change that makes them all fit", async (t) => {
  const page = await open(t, { address });
  await ask(page, SHARED_CARD, "L40S");
  const answer = await copied(page, "Copy as JSON");
  assert.equal(answer, await printed(page, SHARED_CARD));
  assert.deepEqual(await page.locator(".launch summary").allTextContents(), [
    "1. Qwen/Qwen3-8B (chat, line 7) It fits.",
    "2. Qwen/Qwen3-4B (embed, line 2) It does not fit.",
  ]);
  assert.equal(await page.textContent("#verdict h2"), "It does not fit.");
  assert.equal(await copied(page, "Copy"), JSON.parse(answer).launches[1].division.command);
});

test("a launch can be sized alone, and the slider starts afresh for each", async (t) => {
  const page = await open(t, { address });
  await ask(page, SHARED_CARD, "L40S");
  await press(page, "Size it alone");
  assert.equal(await copied(page, "Copy as JSON"), await printed(page, SHARED_CARD, "--launch", "1"));
  assert.deepEqual(await basis(page), ["GPU: L40S", "Only the launch at embed, line 2"]);
  await page.fill("#context", "0");
  await press(page, "Remove Only the launch at embed, line 2");
  await page.click(".launch summary");
  await press(page, "Size it alone");
  assert.equal(await copied(page, "Copy as JSON"), await printed(page, SHARED_CARD, "--launch", "2"));
  assert.equal(await page.textContent("#tokens"), "16,384 tokens");
});

test("“What can I run?” and “What do I need?” give the program's answers", async (t) => {
  const page = await open(t, { address });
  await page.check("[name=mode][value=run]");
  await page.fill("#fit [name=ram]", "64GB");
  await page.fill("#fit [name=context]", "16k");
  const choices = await copied(page, "Copy as JSON");
  assert.equal(choices, fit(["--gpu", "rtx4090", "--ram", "64GB", "--context", "16384"]));
  assert.equal(await copied(page, "Copy"), JSON.parse(choices).models[0].command);

  await page.check("[name=mode][value=need]");
  await page.fill("#fit [name=model]", "Qwen/Qwen3-32B");
  await page.fill("#fit [name=users]", "20");
  const needs = await copied(page, "Copy as JSON");
  assert.equal(needs, fit(["--gpu", "any", "Qwen/Qwen3-32B", "--users", "20", "--context", "16384"]));
  const titles = JSON.parse(needs).setups.map(({ gpu, gpus }) => `${gpus} × ${gpu}`);
  assert.ok(titles.length > 0);
  assert.deepEqual(await page.locator(".setup h3").allTextContents(), titles);
  assert.deepEqual(await basis(page), ["Model: Qwen/Qwen3-32B", "Users at once: 20", "Context per user: 16k"]);

  await page.check("[name=mode][value=command]");
  await page.fill("#command", "Qwen/Qwen3-8B");
  assert.equal(await copied(page, "Copy as JSON"), await printed(page, "Qwen/Qwen3-8B", "--ram", "64GB"));
});

test("the other fields are the program's flags, and a bad value gets a message", async (t) => {
  const page = await open(t, { address });
  const command = "vllm serve Qwen/Qwen3-4B";
  await ask(page, command, "L4");
  await page.click("#fit-options summary");
  const flags = { memory: "20GiB", held: "1GiB", "engine-version": "0.9.2" };
  for (const [flag, value] of Object.entries(flags)) await page.getByLabel(`--${flag}`).fill(value);
  const words = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  assert.equal(await copied(page, "Copy as JSON"), await printed(page, command, ...words));
  for (const [name, value, message] of [
    ["held", "2", /Already in use: a size needs a unit, such as 2GiB/],
    ["memory", "plenty", /VRAM of each GPU: "plenty" is not a size/],
    ["gpus", "two", /How many: give a whole number/],
  ]) {
    await page.fill(`#fit [name=${name}]`, value);
    await settled(page);
    assert.match(await page.textContent("#verdict [role=alert]"), message);
  }
});

test("folded choices show beside the answer, Clear clears them all, and Undo brings them back", async (t) => {
  const page = await open(t, { address });
  await page.fill("#fit [name=gpus]", "2");
  await page.click("#fit-options summary");
  await page.fill("#fit [name=held]", "3GiB");
  await page.setInputFiles("#model", write("config.json", CONFIG));
  await page.click("#fit-options summary");
  await page.fill("#command", "vllm serve Qwen/Qwen3-8B");
  const all = ["GPU: RTX 4090", "How many: 2", "Already in use: 3GiB", "Model file: config.json"];
  assert.deepEqual(await basis(page), all);
  await press(page, "Clear");
  assert.deepEqual(await basis(page), []);
  await press(page, "Undo");
  assert.deepEqual(await basis(page), all);
  await press(page, "Clear");
  await ask(page, "vllm serve Qwen/Qwen3-8B", "L4");
  assert.equal(await copied(page, "Copy as JSON"), fit(["--gpu", "l4", "--file", "-"], "vllm serve Qwen/Qwen3-8B"));
});

test("an example, a paste or a script replaces the command, and can be undone", async (t) => {
  const page = await open(t, { address });
  const [own, other] = ["vllm serve Qwen/Qwen3-4B", "ollama run qwen3:8b"];
  await ask(page, own, "L4");
  const script = write("start.ps1", Buffer.from(`\ufeff${other}`, "utf16le"));
  const pasteOutside = () => page.click("h1").then(() => paste(page, other));
  for (const replace of [() => press(page, "Ollama"), pasteOutside, () => drop(page, script)]) {
    await replace();
    assert.equal(JSON.parse(await copied(page, "Copy as JSON")).engine.name, "ollama");
    await press(page, "Undo");
    assert.deepEqual([await page.inputValue("#command"), await basis(page)], [own, ["GPU: L4"]]);
  }
});

test("a compressed file gets a message, and the command stays", async (t) => {
  const page = await open(t, { address });
  const command = await page.inputValue("#command");
  await drop(page, write("server.log.gz", gzipSync(command)));
  assert.match(await page.getByRole("alert").textContent(), /server\.log\.gz is not a text file/);
  assert.equal(await page.inputValue("#command"), command);
});

test("a dropped config is the model", async (t) => {
  const page = await open(t, { address });
  await drop(page, write("own-config.json", CONFIG));
  const expected = await printed(page, await page.inputValue("#command"), "--model", "own-config.json");
  assert.equal(await copied(page, "Copy as JSON"), expected);
  assert.equal(JSON.parse(expected).model.basis, "config");
  await drop(page, write("broken.gguf", "<html>"));
  assert.match(await page.getByRole("alert").textContent(), /broken\.gguf: it is a web page/);
  await press(page, "Remove Model file: broken.gguf");
  assert.equal(JSON.parse(await copied(page, "Copy as JSON")).model.basis, "catalogue");
});

test("the slider moves the bars, and sizes the command that it shows", async (t) => {
  const page = await open(t, { address });
  const cacheWidth = () =>
    page
      .locator('.segment[data-part^="KV cache"]')
      .first()
      .evaluate((bar) => bar.offsetWidth);
  for (const [command, gpu] of [
    ["vllm serve meta-llama/Llama-3.1-8B-Instruct", "RTX 4090"],
    ["llama-server -m Qwen3-14B-Q4_K_M.gguf -ngl 99 -c 65536 -np 2", "RTX 3060 12GB"],
    ["OLLAMA_CONTEXT_LENGTH=32768 ollama serve &\nollama run qwen3:8b", "RTX 4090"],
  ]) {
    await ask(page, command, gpu);
    const [own, ownWidth] = [await copied(page, "Copy as JSON"), await cacheWidth()];
    await page.fill("#context", "12");
    const answer = await copied(page, "Copy as JSON");
    assert.equal(await page.textContent("#tokens"), "4,096 tokens");
    assert.deepEqual([JSON.parse(answer).context, JSON.parse(answer).verdict], [4096, "fits"], command);
    assert.ok((await cacheWidth()) < ownWidth / 4, command);
    assert.equal(answer, await printed(page, await copied(page, "Copy")));
    await press(page, "Reset");
    assert.equal(await copied(page, "Copy as JSON"), own);
  }
});

test("the slider is for one request, and its command goes into the Markdown", async (t) => {
  const page = await open(t, { address });
  await ask(page, "llama-server -m Qwen3-14B-Q4_K_M.gguf -ngl 99 -c 65536 -np 4 --api-key sesame-41", "RTX 4090");
  await page.getByRole("slider", { name: "Context per request" }).fill("12");
  assert.match(await copied(page, "Copy as Markdown"), /```sh\n[^`]*llama-server .* -c 16384 -np 4/);
  assert.doesNotMatch(await copied(page, "Copy as Markdown"), /sesame/);
  assert.match(await page.textContent("#slots"), /4 requests, so it is 16,384 in all/);
});

test("a copied rewrite fits", async (t) => {
  const page = await open(t, { address });
  assert.equal(await page.textContent("#verdict h2"), "It does not fit.");
  await page.fill("#command", await copied(page, "Copy"));
  await settled(page);
  assert.equal(await page.textContent("#verdict h2"), "It fits.");
  assert.match(await copied(page, "Copy as Markdown"), /^```text\nIt fits\.\n.*\n```\n$/s);
});

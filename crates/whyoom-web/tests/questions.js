import assert from "node:assert/strict";
import { test } from "node:test";
import { basis, cause, copied, correct, explain, explained, logOf, open, press, settled, whyoom } from "./support.js";

const BARE = "RuntimeError: CUDA error: out of memory\n";
const [MODEL, GPU] = [/^Which model/, /^Which GPU/];

const asked = (page) => page.locator("#report .questions legend").allTextContents();
const note = (page, name) => page.textContent(`#${name}-note`);
const shown = (page, name) => page.getAttribute(`#understood [name=${name}]`, "placeholder");

async function answer(page, question, text) {
  const box = page.locator("#report").getByLabel(question).and(page.locator("input"));
  await box.fill(text);
  await box.press("Enter");
  await settled(page);
}

test("with no log, three choices give the program's answer", async (t) => {
  const page = await open(t);
  await press(page, "An “out of memory” error");
  await press(page, "70B");
  await press(page, "RTX 4090");
  assert.equal(await cause(page), "weights-exceed-memory");
  const flags = ["--symptom", "refused", "--model", "70B", "--gpu", "RTX 4090"];
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", ...flags]));
  assert.deepEqual(await basis(page), ["Symptom: An “out of memory” error", "Model: 70B", "GPU: RTX 4090"]);
  assert.doesNotMatch(await page.textContent("#explain"), /whyoom's flags/);
  assert.ok(await page.locator("#report h2:focus").count(), "the keyboard goes on from the answer");
});

test("every symptom reaches a cause and a fix within three choices, and asks for no program", async (t) => {
  const page = await open(t);
  const symptoms = await page.locator("#start button").allTextContents();
  assert.equal(symptoms.length, 6);
  for (const symptom of symptoms) {
    await press(page, symptom);
    for (let choices = 1; choices < 3 && (await cause(page)) === "undetermined"; choices++) {
      await page.locator("#report .questions fieldset").first().getByRole("button").nth(2).click();
    }
    assert.notEqual(await cause(page), "undetermined", symptom);
    assert.ok(await page.locator("#report .fix").first().isVisible(), symptom);
    assert.doesNotMatch(await page.textContent("#report"), /run a command/i, symptom);
    await press(page, "Clear");
  }
});

test("with no GPU, the RAM is what ran out", async (t) => {
  const page = await open(t);
  await press(page, "An “out of memory” error");
  await press(page, "70B");
  await press(page, "No GPU");
  assert.equal(await cause(page), "host-ram-exhausted");
  assert.doesNotMatch((await asked(page)).join(), /Which GPU/);
});

test("a bare error leads through questions to a fix", async (t) => {
  const page = await open(t);
  await explain(page, BARE);
  assert.equal(await cause(page), "undetermined");
  assert.doesNotMatch(await page.textContent("#report"), /whyoom (run|explain|probe)/);
  assert.equal(await page.locator("#report .command:visible").count(), 0);
  await answer(page, MODEL, "Qwen3 32B");
  assert.match((await asked(page)).join("|"), /^Which GPU[^|]*\|Which format[^|]*$/);
  await answer(page, GPU, "24GB");
  await press(page, "Q8_0");
  assert.equal(await cause(page), "weights-exceed-memory");
  assert.equal(
    await copied(page, "Copy as JSON"),
    explained(BARE, "--json", "--model", "Qwen3 32B Q8_0", "--memory", "24GB"),
  );
  assert.deepEqual(await asked(page), []);
});

test("an answer that cannot be used gets a message, and the question stays", async (t) => {
  const page = await open(t);
  await explain(page, BARE);
  await answer(page, GPU, "the green one");
  assert.match(await page.getByRole("alert").textContent(), /the green one.*give its VRAM instead/);
  assert.equal(await copied(page, "Copy as JSON"), explained(BARE, "--json"));
  assert.deepEqual(await basis(page), ["pasted text", "GPU: the green one (not used)"]);
  await answer(page, GPU, "4090");
  assert.match(await note(page, "gpu"), /Your choice: .*RTX 4090/);
  await correct(page, "ram", "32");
  assert.match(await note(page, "ram"), /a size needs a unit/);
});

test("what a person wrote is shown, and each field corrects it as its flag does", async (t) => {
  const page = await open(t);
  const post = "Hello.\nI run llama 3.1 70b on my 4090 with vllm, and it runs out of memory.\n";
  await explain(page, post);
  assert.match(await shown(page, "gpu"), /RTX 4090/);
  assert.match(await shown(page, "model"), /70b/i);
  assert.equal(await page.textContent("#understood [name=engine] :checked"), "vLLM");
  assert.equal(await note(page, "gpu"), "From line 2.");
  const corrections = { engine: "Ollama", model: "qwen3:8b", gpu: "RTX 3060", gpus: "2", ram: "32GB", context: "32k" };
  for (const [name, value] of Object.entries(corrections)) await correct(page, name, value);
  const flags = Object.entries(corrections).map(([name, value]) => `--${name}=${value}`);
  assert.equal(await copied(page, "Copy as JSON"), explained(post, "--json", ...flags));
  assert.match(await note(page, "gpu"), /^Your choice: 2 × .*RTX 3060/);
  assert.equal(await note(page, "context"), "Your choice: 32,768 tokens.");
  assert.doesNotMatch((await basis(page)).join(), /not used/);
});

test("a choice that the log overrules says so", async (t) => {
  const page = await open(t);
  await explain(page, logOf("kv-cache-too-large"));
  await correct(page, "engine", "SGLang");
  assert.match(await note(page, "engine"), /^Not used: line \d+ says “llama\.cpp/);
  assert.deepEqual(await basis(page), ["pasted text", "Engine: SGLang (not used)"]);
});

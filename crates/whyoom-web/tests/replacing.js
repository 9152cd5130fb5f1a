import assert from "node:assert/strict";
import { test } from "node:test";
import {
  HEALTHY,
  basis,
  cause,
  copied,
  correct,
  drop,
  explain,
  explained,
  logOf,
  open,
  paste,
  press,
  whyoom,
  write,
} from "./support.js";

const [OLD, NEW] = [logOf("gpu-fault"), logOf("shm-too-small")];
const TRAFFIC = HEALTHY.repeat(1500);

async function pasteOverAll(page, text) {
  await page.focus("#log");
  await page.keyboard.press("ControlOrMeta+A");
  await paste(page, text);
}

test("select all and paste replaces the log, whichever of the two is long", async (t) => {
  const page = await open(t);
  for (const [old, next, name] of [
    [OLD, NEW, "pasted text"],
    [TRAFFIC + OLD, NEW, "pasted text"],
    [OLD, TRAFFIC + NEW, "long paste"],
    [TRAFFIC + OLD, TRAFFIC + NEW, "long paste"],
  ]) {
    await pasteOverAll(page, old);
    assert.equal(await cause(page), "gpu-fault");
    await pasteOverAll(page, next);
    assert.deepEqual(await basis(page), [name]);
    write(name, next);
    assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", name]));
  }
});

test("the keyboard's undo takes back a paste over the text", async (t) => {
  const page = await open(t);
  await explain(page, OLD);
  await pasteOverAll(page, NEW);
  await page.keyboard.press("ControlOrMeta+z");
  assert.deepEqual([await page.inputValue("#log"), await cause(page)], [OLD, "gpu-fault"]);
});

test("a paste beside the text adds to it", async (t) => {
  const page = await open(t);
  await explain(page, OLD);
  await page.keyboard.press("ControlOrMeta+End");
  await paste(page, "a remark");
  assert.equal(await page.inputValue("#log"), `${OLD}a remark`);
});

test("a dropped log replaces the old, and adding is a separate act", async (t) => {
  const page = await open(t);
  await explain(page, OLD);
  await drop(page, write("first.log", OLD));
  await drop(page, write("second.log", NEW));
  assert.deepEqual([await basis(page), await cause(page)], [["second.log"], "shm-too-small"]);
  await press(page, "Keep both");
  assert.deepEqual(await basis(page), ["first.log", "second.log"]);
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", "first.log", "second.log"]));
  await page.setInputFiles("#files", write("third.log", HEALTHY));
  assert.deepEqual(await basis(page), ["first.log", "second.log", "third.log"]);
  assert.match(await page.textContent("#report .quote"), /from \w+\.log/);
});

test("a new log takes the old choices away, and Undo and Redo move between the two", async (t) => {
  const page = await open(t);
  await explain(page, OLD);
  await correct(page, "gpu", "RTX 3060");
  await correct(page, "gpus", "2");
  await page.click("h1");
  await paste(page, NEW);
  assert.equal(await page.getByRole("alert").textContent(), "This replaced your earlier input and choices.");
  assert.equal(await copied(page, "Copy as JSON"), explained(NEW, "--json"));
  await press(page, "Undo");
  assert.deepEqual(await basis(page), ["pasted text", "GPU: RTX 3060", "How many: 2"]);
  assert.equal(await page.inputValue("#log"), OLD);
  await press(page, "Redo");
  assert.deepEqual([await basis(page), await cause(page)], [["pasted text"], "shm-too-small"]);
});

test("choices that outlive an edit show beside the answer, and Clear clears all", async (t) => {
  const page = await open(t);
  await page.setInputFiles("#files", write("kernel.log", OLD));
  await correct(page, "gpu", "RTX 3060");
  await correct(page, "ram", "16GB");
  await explain(page, "typed by hand");
  await press(page, "Remove RAM: 16GB");
  assert.deepEqual(await basis(page), ["pasted text", "kernel.log", "GPU: RTX 3060"]);
  await press(page, "Clear");
  assert.deepEqual(await basis(page), []);
  await explain(page, NEW);
  assert.equal(await copied(page, "Copy as JSON"), explained(NEW, "--json"));
});

test("one Undo brings a paste back from any number of examples", async (t) => {
  const page = await open(t);
  await explain(page, OLD);
  await press(page, "vLLM");
  await press(page, "Jetson");
  await press(page, "Undo");
  assert.deepEqual([await page.inputValue("#log"), await cause(page)], [OLD, "gpu-fault"]);
});

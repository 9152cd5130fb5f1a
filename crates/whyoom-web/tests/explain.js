import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { REPOSITORY } from "../tools/paths.js";
import {
  CAUSES,
  HEALTHY,
  copied,
  drop,
  explain,
  explained,
  logOf,
  open,
  paste,
  press,
  settled,
  whyoom,
  write,
} from "./support.js";

test("each cause's log gives the program's JSON", async (t) => {
  const page = await open(t);
  const logs = readdirSync(CAUSES).filter((name) => /^[\w-]+\.log$/.test(name));
  assert.ok(logs.length >= 37);
  for (const name of logs) {
    const text = readFileSync(join(CAUSES, name), "utf8");
    await explain(page, text);
    assert.equal(await copied(page, "Copy as JSON"), explained(text, "--json"), name);
  }
});

test("each example shows its own cause, with marks and something to do", async (t) => {
  const page = await open(t);
  const causes = [];
  for (const example of await page.locator("#explain-examples button").all()) {
    await example.click();
    await settled(page);
    causes.push(await page.textContent("#report .headline .cause"));
    assert.ok(await page.locator("#log-lines mark").count());
    assert.ok(await page.locator("#report .fix").count());
  }
  assert.deepEqual(causes, [
    "kv-cache-too-large",
    "kv-cache-too-large",
    "cpu-spill",
    "memory-held-by-others",
    "cgroup-limit",
    "jetson-nvmap-regression",
    "apu-ttm-limit",
  ]);
});

test("a fix, the Markdown and the bars are the report's", async (t) => {
  const page = await open(t);
  const text = logOf("apu-ttm-limit");
  await explain(page, text);
  const [root] = JSON.parse(explained(text, "--json")).findings;
  assert.equal(await copied(page, "Copy"), root.fixes.find((fix) => fix.command).command);
  assert.equal(await copied(page, "Copy as Markdown"), explained(text, "--format", "markdown"));
  const widths = await page.locator(".bars span").evaluateAll((bars) => bars.map((bar) => bar.offsetWidth));
  assert.ok(Math.abs(widths[0] / widths[1] - root.bars[0].bytes / root.bars[1].bytes) < 0.01);
});

test("a mark is on the figure that was quoted, past colours, wide characters and a twin", async (t) => {
  const page = await open(t);
  const start = "🚀 \x1b[31mERROR\x1b[0m   16384.00 MiB   ";
  await explain(page, logOf("kv-cache-too-large").replace("ggml_backend", `${start}ggml_backend`));
  const mark = page.locator('#log-lines [data-line="7"] mark').first();
  assert.match(await mark.textContent(), /16384\.00 MiB/);
  assert.ok((await mark.evaluate((mark) => mark.previousSibling.textContent)).startsWith(start));
  const heights = await page.evaluate(
    () => document.querySelector("#log").scrollHeight - document.querySelector("#log").clientHeight,
  );
  assert.equal(heights, 0, "the marks' layer holds the whole text");
});

test("advice with no command has nothing to copy", async (t) => {
  const page = await open(t);
  const text = logOf("memory-leak");
  await explain(page, text);
  const { fixes } = JSON.parse(explained(text, "--json")).findings[0];
  const advice = fixes.findIndex((fix) => !fix.command && !fix.check && !fix.undo);
  assert.ok(advice >= 0);
  assert.equal(await page.locator("#report .fix").nth(advice).getByRole("button").count(), 0);
});

test("the failures of other runs are listed", async (t) => {
  const page = await open(t);
  const text = logOf("shm-too-small") + logOf("kv-cache-too-large");
  await explain(page, text);
  const [{ cause, line }] = JSON.parse(explained(text, "--json")).earlier;
  assert.match(await page.textContent("#report"), new RegExp(`Other runs failed too${cause}, on line ${line} `));
});

test("dropped files in gzip and UTF-16 are one incident", async (t) => {
  const page = await open(t);
  const lines = logOf("kv-cache-too-large").split("\n");
  const start = write("start.log.gz", gzipSync(lines.slice(0, 6).join("\n")));
  const end = write("end.txt", Buffer.from(`\ufeff${lines.slice(6).join("\r\n")}`, "utf16le"));
  await drop(page, start, end);
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", "start.log.gz", "end.txt"]));
  assert.match(await page.locator('[data-file="end.txt"] mark').first().textContent(), /16384\.00 MiB/);
  assert.match(await copied(page, "Copy as Markdown"), /end\.txt/);
  await press(page, "Remove end.txt");
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", "start.log.gz"]));
});

test("an empty file among others is passed over, as by the program", async (t) => {
  const page = await open(t);
  await drop(page, write("server.log", ""), write("server.log.1", logOf("cgroup-limit")));
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", "server.log", "server.log.1"]));
});

test("a failure in the middle of a long log keeps its line number", async (t) => {
  const page = await open(t);
  const traffic = HEALTHY.repeat(60_000);
  await page.setInputFiles("#files", write("long.log", traffic + logOf("memory-held-by-others") + traffic));
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", "long.log"]));
  assert.ok(await page.locator('[data-line="60001"] mark').count());
});

test("a long paste is attached, and stays out of the text box", async (t) => {
  const page = await open(t);
  await page.focus("#log");
  await paste(page, HEALTHY.repeat(3000) + logOf("cgroup-limit"));
  assert.equal(await page.textContent("#report .cause"), "cgroup-limit");
  assert.equal(await page.inputValue("#log"), "");
});

test("a recording gives the program's JSON, and its timeline", async (t) => {
  const page = await open(t);
  const recording = join(REPOSITORY, "crates/whyoom/tests/fixtures/recording-format-1/memory-leak.rec");
  await page.setInputFiles("#files", recording);
  assert.equal(await copied(page, "Copy as JSON"), whyoom(["explain", "--json", recording]));
  assert.ok(await page.locator(".timeline polygon").count());
});

test("a picture is refused by name, and the page goes on", async (t) => {
  const page = await open(t);
  await page.setInputFiles("#files", write("screen.png", Buffer.from("\x89PNG\r\n\x1a\n", "latin1")));
  assert.match(await page.getByRole("alert").textContent(), /screen\.png: it is a picture/);
  await press(page, "Clear");
  await explain(page, logOf("gpu-fault"));
  assert.equal(await page.textContent("#report .cause"), "gpu-fault");
});

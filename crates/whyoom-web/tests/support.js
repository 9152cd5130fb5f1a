// A browser with the built page in it, and the program to compare it with.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after } from "node:test";
import { IS_FIREFOX, launch } from "../tools/browser.js";
import { REPOSITORY } from "../tools/paths.js";
import { serve } from "../tools/server.js";

export const CAUSES = join(REPOSITORY, "crates/whyoom-core/tests/causes");
export const scratch = mkdtempSync(join(tmpdir(), "whyoom-web-"));
export const DOWNLOADS = join(scratch, "downloads");
export const { server, url } = await serve(0);
const browser = await launch(DOWNLOADS);

after(async () => {
  await browser.close();
  server.close();
  rmSync(scratch, { recursive: true });
});

export const PASTED = "pasted text";
/** A line of traffic, to make a log long. */
export const HEALTHY =
  "INFO 03-02 09:20:11 [loggers.py:127] Avg generation throughput: 41.2 tokens/s, Running: 1 reqs\n";

export const logOf = (cause) => readFileSync(join(CAUSES, `${cause}.log`), "utf8");

/** Writes a file where the program runs, and returns its path. */
export function write(name, content) {
  writeFileSync(join(scratch, name), content);
  return join(scratch, name);
}

/** What the program prints. Its home is empty, so it finds no models that the page could not. */
export function whyoom(words, input = "") {
  assert.ok(process.env.WHYOOM, "WHYOOM must name the program; scripts/check-web sets it");
  const ran = spawnSync(process.env.WHYOOM, words, { cwd: scratch, env: { HOME: scratch }, encoding: "utf8", input });
  assert.equal(ran.stderr, "");
  return ran.stdout;
}

/** What the program prints for a paste. */
export function explained(text, ...flags) {
  write(PASTED, text);
  return whyoom(["explain", PASTED, ...flags]);
}

/** The page, once it is ready. An uncaught error in it fails the test, unless it is `expected`. */
export async function open(t, { address = url, expected, ...options } = {}) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => {
    if (!expected?.test(String(error))) errors.push(error);
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(address);
  await page.waitForSelector("body.ready");
  await settled(page);
  return page;
}

export const settled = (page) => page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());
export const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** What a button of the open tab's answer copies. */
export async function copied(page, name) {
  await settled(page);
  const button = await page.getByRole("button", { name, exact: true }).first().elementHandle();
  await button.dispatchEvent("click");
  await page.waitForFunction((button) => button.textContent === "Copied", button);
  return clipboard(page);
}

export async function explain(page, text) {
  await page.fill("#log", text);
  await settled(page);
}

export async function paste(page, text) {
  await page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await page.keyboard.press("ControlOrMeta+V");
  await settled(page);
}

/** Sets one of the first tab's fields, as a person does. */
export async function correct(page, name, value) {
  const field = page.locator(`#understood [name=${name}]`);
  const isList = await field.evaluate((field) => field.matches("select"));
  await (isList ? field.selectOption(value) : field.fill(value));
  await settled(page);
}

/** What the open tab says that its answer is based on. */
export async function basis(page) {
  await settled(page);
  const items = await page.locator("[role=tabpanel]:not([hidden]) .basis li").allTextContents();
  return items.map((text) => text.replace(/×$/, ""));
}

export async function cause(page) {
  await settled(page);
  return page.textContent("#report .headline .cause");
}

/** Drops files on the page. */
export async function drop(page, ...files) {
  await (IS_FIREFOX ? dropByEvent : dropByBrowser)(page, files);
  await settled(page);
}

/** WebDriver cannot drag files from outside the browser. */
function dropByEvent(page, paths) {
  const files = paths.map((path) => [basename(path), [...readFileSync(path)]]);
  return page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, files);
}

async function dropByBrowser(page, files) {
  const session = await page.context().newCDPSession(page);
  const drag = { x: 600, y: 40, data: { items: [], files, dragOperationsMask: 1 } };
  await session.send("Input.dispatchDragEvent", { type: "dragEnter", ...drag });
  await session.send("Input.dispatchDragEvent", { type: "dragOver", ...drag });
  await page.waitForSelector("body.dropping");
  await session.send("Input.dispatchDragEvent", { type: "drop", ...drag });
  await page.waitForSelector("body:not(.dropping)");
}

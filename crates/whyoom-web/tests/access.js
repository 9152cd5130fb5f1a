import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { IS_FIREFOX } from "../tools/browser.js";
import { PAGE } from "../tools/paths.js";
import { clipboard, logOf, open, paste, press, settled } from "./support.js";

/** Presses Tab until the focus is on a match, and checks that one can see it there. */
async function tabTo(page, selector, key = "Tab") {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press(key);
    if (await page.locator(`${selector}:focus-visible`).count()) return;
  }
  assert.fail(`Tab never reaches ${selector}`);
}

test("the download is under 1.5 MB compressed", () => {
  assert.ok(gzipSync(readFileSync(PAGE)).length < 1_500_000);
});

test("both tabs work by keyboard alone", async (t) => {
  const page = await open(t);
  await paste(page, logOf("kv-cache-too-large"));
  await page.waitForSelector("#report h2");
  assert.equal(await page.getByRole("status").textContent(), await page.textContent("#report h2"));
  await tabTo(page, "#report .command button");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.match(await clipboard(page), /^llama-server /);

  await tabTo(page, "#explain-tab", "Shift+Tab");
  await page.keyboard.press("ArrowRight");
  await tabTo(page, "#fit select");
  await page.keyboard.type("h200");
  await page.getByRole("heading", { name: "It fits." }).waitFor();
  await tabTo(page, "#context");
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowRight");
  await settled(page);
  assert.equal(await page.getByRole("slider", { name: "Context" }).getAttribute("aria-valuetext"), "640 tokens");
  assert.match(await page.textContent("#verdict pre"), /--max-model-len 640$/);
});

test("on a small phone an answer comes into view, and nothing is wider than the screen", async (t) => {
  const viewport = { width: 320, height: 640 };
  const page = await open(t, { viewport, isMobile: true, hasTouch: true });
  for (const [tab, examples] of [
    ["explain", ["vLLM", "AMD iGPU"]],
    ["fit", ["Compose file", "Two models", "Just a model"]],
  ]) {
    await page.click(`#${tab}-tab`);
    for (const example of examples) {
      await press(page, example);
      await settled(page);
      const { y } = await page.locator(`#${tab} .headline`).boundingBox();
      assert.ok(y >= 0 && y < viewport.height / 2, example);
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= viewport.width, example);
    }
  }
});

test("the colours follow the system's", { skip: IS_FIREFOX && "its driver cannot set them" }, async (t) => {
  const page = await open(t);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const [ink, paper] = await page.evaluate(() => {
      const { color, backgroundColor } = getComputedStyle(document.body);
      return [color, backgroundColor].map((rgb) => Number(rgb.match(/\d+/)[0]));
    });
    assert.ok(colorScheme === "dark" ? ink > paper + 150 : paper > ink + 150, colorScheme);
  }
});

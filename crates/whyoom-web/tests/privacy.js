import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { REPOSITORY } from "../tools/paths.js";
import { DOWNLOADS, correct, explain, logOf, open, press, server, settled, url, write } from "./support.js";

const MARKUP = "<img/src=x><b>bold</b>";

/** The addresses that the test's server is asked for from now on. */
function served(t) {
  const asked = [];
  const note = (request) => asked.push(request.url);
  server.on("request", note);
  t.after(() => server.off("request", note));
  return asked;
}

/** The page that the browser saves. Firefox's driver does not tell of a download, so its folder is watched. */
async function downloaded() {
  for (let tries = 0; tries < 300; tries++) {
    await setTimeout(100);
    const names = readdirSync(DOWNLOADS).filter((name) => !/\.(part|crdownload)$/.test(name));
    const text = names.map((name) => readFileSync(join(DOWNLOADS, name), "utf8")).join("");
    if (text.endsWith("</html>")) return text;
  }
  assert.fail("nothing was saved");
}

test("markup in a log, a file's name, a recording or a command stays text", async (t) => {
  const page = await open(t);
  const showsText = async (selector) => {
    await settled(page);
    assert.ok((await page.textContent(selector)).includes(MARKUP), selector);
    assert.equal(await page.locator("main :is(img, b)").count(), 0);
  };
  const text = logOf("apu-ttm-limit").replace("ro quiet", MARKUP);
  await explain(page, text);
  await showsText("#log-lines");
  await showsText("#report");
  await press(page, "Clear");

  await page.setInputFiles("#files", { name: MARKUP, mimeType: "text/html", buffer: Buffer.from(text) });
  await showsText("#attached figcaption");
  await showsText("#attached .listing");
  await press(page, "Clear");

  const recording = join(REPOSITORY, "crates/whyoom/tests/fixtures/recording-format-1/memory-leak.rec");
  const marked = readFileSync(recording, "utf8").replace('"command":"', `"command":"${MARKUP} `);
  await page.setInputFiles("#files", write("marked.rec", marked));
  await showsText(".timeline");

  await press(page, "Clear");

  await press(page, "It is very slow");
  await correct(page, "model", `8B ${MARKUP}`);
  await showsText("#explain .basis");

  await page.click("#fit-tab");
  await page.fill("#command", `vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name '${MARKUP}'`);
  await showsText("#verdict");
});

test("using the page makes no request", async (t) => {
  const asked = served(t);
  const page = await open(t);
  const requests = [];
  page.context().on("request", (request) => requests.push(request.url()));
  await press(page, "An “out of memory” error");
  await page.getByRole("combobox", { name: "Which GPU do you have?" }).fill("4090");
  await page.keyboard.press("Enter");
  await press(page, "vLLM");
  await page.setInputFiles("#files", write("kernel.log", logOf("cgroup-limit")));
  await settled(page);
  await press(page, "Copy as Markdown");
  await page.click("#fit-tab");
  await page.fill("#context", "3");
  await press(page, "Just a model");
  await settled(page);
  assert.deepEqual({ asked, requests }, { asked: ["/"], requests: [] });
});

test("the policy keeps the page and its workers even from its own server", async (t) => {
  // Firefox reports each refusal as an error.
  const page = await open(t, { expected: /Content-Security-Policy/ });
  const asked = served(t);
  const fetches = `fetch("${url}", { mode: "no-cors" }).then(() => true, () => false)`;
  assert.equal(await page.evaluate(fetches), false);
  const inWorker = (script) => {
    const worker = new Worker(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
    return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
  };
  assert.equal(await page.evaluate(inWorker, `${fetches}.then((got) => postMessage(got))`), false);
  await page.evaluate(
    (src) =>
      Object.assign(new Image(), { src })
        .decode()
        .catch(() => {}),
    url,
  );
  await page.evaluate(
    (text) => document.head.append(Object.assign(document.createElement("script"), { text })),
    "document.title = 'ran'",
  );
  assert.notEqual(await page.title(), "ran");
  assert.deepEqual(asked, []);
});

test("a saved copy holds no input, and works with no network", async (t) => {
  const page = await open(t);
  await explain(page, `${logOf("gpu-fault")}a private remark`);
  await press(page, "Save it for offline use");
  const saved = write("saved.html", await downloaded());
  assert.ok(!readFileSync(saved, "utf8").includes("a private remark"));

  const copy = await open(t, { address: pathToFileURL(saved).href, offline: true });
  await explain(copy, logOf("shm-too-small"));
  assert.equal(await copy.textContent("#report .cause"), "shm-too-small");
  await copy.click("#fit-tab");
  assert.ok(await copy.locator("#verdict .segment").first().isVisible());
});

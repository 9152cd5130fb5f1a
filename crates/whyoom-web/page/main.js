// Starts the tabs, and hands the open one whatever is dropped or pasted on the page.

import { Core, compile } from "./core.js";
import { element, find } from "./dom.js";
import { startExplain } from "./explain/tab.js";
import { startFit } from "./fit/tab.js";
import { refusal } from "./parts.js";
import { openTab, startTabs } from "./tabs.js";

/** The page as it came, before anything is typed into it. */
const original = `<!doctype html>\n${document.documentElement.outerHTML}`;

function save() {
  const href = URL.createObjectURL(new Blob([original], { type: "text/html" }));
  Object.assign(element("a"), { href, download: "whyoom.html" }).click();
}

async function start() {
  startTabs();
  find("#save", HTMLElement).addEventListener("click", save);
  const module = await compile();
  const [explaining, fitting] = [new Core(module), new Core(module)];
  const options = await fitting.ask("options");
  if (options instanceof Error) throw options;
  const tabs = { explain: startExplain(explaining, options), fit: startFit(fitting, options) };

  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    tabs[openTab()].takeFiles([...event.dataTransfer.files]);
  });
  addEventListener("paste", (event) => {
    const [text, files] = [event.clipboardData?.getData("text/plain"), [...(event.clipboardData?.files ?? [])]];
    const inField = event.target instanceof HTMLTextAreaElement || event.target instanceof HTMLInputElement;
    if (event.defaultPrevented || (text && inField)) return;
    if (text) tabs[openTab()].takeText(text);
    else if (files.length > 0) tabs[openTab()].takeFiles(files);
  });
  document.body.classList.add("ready");
}

start().catch((error) => {
  const why = `the page needs WebAssembly and a recent browser (${error})`;
  find("main", HTMLElement).prepend(refusal(new Error(why)));
});

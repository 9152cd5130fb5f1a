// What both tabs' answers are made of.

import { announce, button, element } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Copies } from "./types.js" */

const COPIED_MS = 1500;

/** A sentence, with what stands between backticks as code. @param {string} text @returns {Child[]} */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/** @param {number} tokens */
export function grouped(tokens) {
  return tokens.toLocaleString("en");
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return `${(100 * part) / (whole || 1)}%`;
}

/** @param {string} label @param {string} text */
export function copyButton(label, text) {
  const made = button(label, async () => {
    made.textContent = (await copy(text)) ? "Copied" : "Not allowed";
    announce(made.textContent);
    setTimeout(() => (made.textContent = label), COPIED_MS);
  });
  return made;
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page served without TLS, as on a home network, has only the old way.
    /** @param {ClipboardEvent} event */
    const write = (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", write);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", write);
    return copied;
  }
}

/** @param {string} text */
export function command(text) {
  // A flag that is broken at its hyphens, or from a short value, is hard to read.
  const words = text
    .split(/(?<=\s)(--?\S+(?: [^\s-]\S{0,11}(?!\S))?)/)
    .map((part, index) => (index % 2 ? element("span", "flag", part) : part));
  const made = element("div", "command", element("pre", "", ...words), copyButton("Copy", text));
  // Folding a line of YAML would show it at the wrong depth.
  made.classList.toggle("indented", /:\n /.test(text));
  made.translate = false;
  return made;
}

/** @param {Copies} answer */
export function copies({ markdown, json }) {
  return element("div", "copies", copyButton("Copy as Markdown", markdown), copyButton("Copy as JSON", json));
}

/** @param {string} tone @param {string} title @param {string | false} subject */
export function headline(tone, title, subject) {
  return element("div", `headline ${tone}`, element("h2", "", title), subject && element("p", "", subject));
}

/** Nothing, if it has no body. @param {string} title @param {Child[]} body */
export function section(title, ...body) {
  return body.some(Boolean) && element("section", "", element("h3", "", title), ...body);
}

/** @param {string[]} sentences */
export function list(sentences) {
  return sentences.length > 0 && element("ul", "", ...sentences.map((text) => element("li", "", ...prose(text))));
}

/** @param {string} title @param {Child[]} body */
export function folded(title, ...body) {
  return body.some(Boolean) && element("details", "", element("summary", "", title), ...body);
}

/** @param {Error} error */
export function refusal({ message }) {
  const made = element("p", "error", element("strong", "", "No answer: "), ...prose(`${message}.`));
  made.role = "alert";
  return made;
}

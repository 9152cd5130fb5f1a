// Draws one device's memory: a stacked bar, and its legend.

import { element } from "../dom.js";
import { percent } from "../parts.js";

/** @import { Account, Part } from "../types.js" */

/** @param {Account} account @param {boolean} isShort */
export function account({ title, size, limit, parts }, isShort) {
  const rows = parts.map((part) =>
    element(
      "tr",
      "",
      element("th", "", coloured("key", part), part.label),
      element("td", "", part.size),
      element("td", "range", part.range && `estimate: ${part.range}`),
    ),
  );
  const legend = element("table", "legend", element("tbody", "", ...rows));
  return element(
    "figure",
    "account",
    element("figcaption", "", title),
    limit && stack(size, limit, parts, isShort),
    legend,
  );
}

/** The parts end to end over the device's size, with a line at the limit.
 * @param {number} size @param {Part} limit @param {Part[]} parts @param {boolean} isShort */
function stack(size, limit, parts, isShort) {
  const used = parts.reduce((sum, { bytes }) => sum + bytes, 0);
  const whole = Math.max(size, used, limit.bytes);
  /** @param {HTMLElement} made @param {number} bytes */
  const sized = (made, bytes) => (made.style.setProperty("width", percent(bytes, whole)), made);
  const segments = element("div", "segments", ...parts.map((part) => sized(coloured("segment", part), part.bytes)));
  // Some overhead is not counted in an engine's share, so a launch that fits may end past the line.
  const excess = sized(element("div", "excess"), isShort ? Math.max(used - limit.bytes, 0) : 0);
  excess.style.left = percent(limit.bytes, whole);
  const line = sized(element("div", "limit"), limit.bytes);
  const label = sized(element("p", "", `${limit.label}: ${limit.size}`), limit.bytes);
  return element(
    "div",
    "stack",
    element("div", "", sized(element("div", "device"), size), segments, excess, line),
    label,
  );
}

/** @param {string} classes @param {Part} part */
function coloured(classes, { label }) {
  const made = element("span", classes);
  made.dataset.part = label;
  return made;
}

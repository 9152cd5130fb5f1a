// Marks evidence in the lines that it was quoted from.

import { element } from "../dom.js";

/** @import { Evidence } from "../types.js" */

/** The file that a report names where it quotes one of the visitor's choices. */
export const CHOSEN = "whyoom's flags";

/** A quote before, in and after its mark. The mark counts code points. @param {Evidence} quote */
export function split({ text, mark }) {
  const [start, end] = mark ?? [0, 0];
  const letters = [...text];
  /** @param {number} from @param {number} [to] */
  const part = (from, to) => letters.slice(from, to).join("");
  return { before: part(0, start), marked: part(start, end), after: part(end) };
}

/** Quotes have their spaces closed up and their colours gone, so the search passes over both. */
// eslint-disable-next-line no-control-regex
const UNSEEN = /\s+|\x1b\[[\d;]*[A-Za-z]/g;

/**
 * Where a quote's mark lies in its line; the whole line if it was written there in another form, such as JSON.
 * @param {string} line @param {Evidence} quote @returns {[number, number]}
 */
function locate(line, quote) {
  const blanked = line.replace(UNSEEN, (unseen) => " ".repeat(unseen.length));
  const offsets = Array.from(blanked.matchAll(/\S/g), (found) => found.index);
  const dense = blanked.replaceAll(" ", "");
  const parts = split(quote);
  const [before, marked] = [parts.before.replace(/^… /, "").replace(UNSEEN, ""), parts.marked.replace(UNSEEN, "")];
  const inPlace = dense.indexOf(before + marked);
  const at = inPlace < 0 ? dense.indexOf(marked) : inPlace + before.length;
  const [first, last] = [offsets[at], offsets[at + marked.length - 1]];
  return marked && first !== undefined && last !== undefined ? [first, last + 1] : [0, line.length];
}

/** A numbered line. @param {number} number @param {string} text @param {Evidence[]} quotes Those of its file. */
export function markedLine(number, text, quotes) {
  const line = element("div");
  line.dataset.line = String(number);
  const ranges = quotes.filter((quote) => quote.line === number).map((quote) => locate(text, quote));
  let done = 0;
  for (const [start, end] of ranges.sort(([one], [other]) => one - other)) {
    if (end <= done) continue;
    line.append(text.slice(done, start), element("mark", "", text.slice(Math.max(start, done), end)));
    done = end;
  }
  line.append(text.slice(done));
  return line;
}

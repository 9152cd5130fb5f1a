// Draws a report: the answer, then the proof, then what to type.

import { button, element, find } from "../dom.js";
import { command, copies, folded, list, percent, prose, section } from "../parts.js";
import { CHOSEN, split } from "./marks.js";

/** @import { Child } from "../dom.js" */
/** @import { Evidence, Explained, Finding, Fix, Place, Report } from "../types.js" */
/** @typedef {(place: Place) => void} Reveal */
/** @typedef {{ inputs: string[], questions: HTMLElement[], reveal: Reveal }} Context */

/** More would push the fix off the screen. */
const MOST_QUOTES = 4;
const TITLES = { root: "", next: "What fails next", contributing: "Also", candidate: "" };
const MEANINGS = {
  certain: "The log's own lines and numbers prove it.",
  likely: "The numbers point to it, but some of them are estimates.",
  possible: "It is the best guess. Other causes are still possible.",
};
/** @type {Record<string, string>} */
const TONES = { "no-failure": "good", undetermined: "doubt" };

/** @param {Report} report @param {Explained} answer @param {Context} context @returns {Child[]} */
export function drawReport(report, answer, context) {
  const isOpen = report.cause === "undetermined";
  const [first] = report.findings;
  const told = isOpen ? [] : report.findings.filter(({ role }) => role !== "candidate");
  const findings = told.map((finding) => {
    const sizes = answer.sizes[report.findings.indexOf(finding)] ?? [];
    const proof = [...quotes(finding.evidence, context), bars(finding, sizes), sums(finding)];
    if (finding.role === "root") {
      return element("div", "", section("Evidence", ...proof), section("To fix it", ...finding.fixes.map(fix)));
    }
    const summary = element("p", "lead", ...prose(finding.summary), " ", tags(finding));
    return section(TITLES[finding.role], summary, ...proof, ...finding.fixes.map(fix));
  });
  const candidates = report.findings.filter((finding) => !told.includes(finding));
  const questions = section(isOpen ? "To find the cause" : "For a surer answer", ...context.questions);
  if (questions) questions.className = "questions";
  const earlier = report.earlier.map(({ cause, file, line }) => `\`${cause}\`, on line ${line} of ${file}`);
  return [
    headline(report, context),
    ...findings,
    questions,
    isOpen && first && section("Evidence", ...quotes(first.evidence, context)),
    collect(report, context),
    section(isOpen ? "It can be" : "It can also be", ...candidates.map(candidate)),
    answer.timeline && timeline(answer.timeline),
    section("Other runs failed too", list(earlier)),
    section("Ruled out", list(report.ruled_out.map(({ cause, reason }) => `\`${cause}\`: ${reason}.`))),
    section("Notes", list(report.notes)),
    copies(answer),
  ];
}

/** @param {Report} report @param {Context} context */
function headline(report, { inputs, questions }) {
  const isAsking = report.cause === "undetermined" && inputs.length === 0 && questions.length > 0;
  const summary = isAsking ? "whyoom needs to know a little more." : report.summary;
  const [first = "", ...rest] = summary.split(/(?<=\.) (?=[A-Z])/);
  const title = Object.assign(element("h2", "", ...prose(first)), { tabIndex: -1 });
  const next = report.findings.filter(({ role }) => role === "next").map(({ summary }) => summary);
  const more = [...rest, ...next].join(" ");
  // On a narrow screen the fields come after the whole answer.
  const check = button("See what whyoom understood", () => find("#understood", HTMLElement).scrollIntoView());
  check.className = "to-understood";
  const tone = TONES[report.cause] ?? "bad";
  return element("div", `headline ${tone}`, title, more && element("p", "next", ...prose(more)), tags(report), check);
}

/** @param {Report} report @param {Context} context */
function collect({ collect }, { inputs, questions }) {
  // With no log, nothing shows which system this is, or which programs it has.
  if (inputs.length === 0 || collect.length === 0) return false;
  const steps = collect.map(({ command: text, tells }) =>
    element("div", "fix", element("p", "", ...prose(`This shows ${tells}:`)), command(text)),
  );
  const title = "Run a command, and add its output to your text";
  return questions.length > 0
    ? element("section", "", folded(`Or: ${title.toLowerCase()}`, ...steps))
    : section(title, ...steps);
}

/** @param {Finding} finding */
function candidate({ cause, summary, fixes }) {
  const words = element("p", "", element("code", "", cause), " ", ...prose(summary));
  return element("div", "candidate", words, folded("What to try", ...fixes.map(fix)));
}

/** @param {Finding | Report} finding */
function tags({ cause, confidence }) {
  const sureness = Object.assign(element("span", "tag", confidence), { title: MEANINGS[confidence] });
  return element("span", "tags", element("code", "tag cause", cause), cause !== "undetermined" && sureness);
}

/** @param {Evidence[]} evidence @param {Context} context @returns {Child[]} */
function quotes(evidence, { inputs, reveal }) {
  const read = evidence.filter(({ file }) => file !== CHOSEN);
  const inSeveralFiles = inputs.length > 1 || read.some(({ file }) => file !== read[0]?.file);
  const rows = read.map((quote) => {
    const { before, marked, after } = split(quote);
    const link = button(String(quote.line), () => reveal(quote));
    link.ariaLabel = link.title = `Show line ${quote.line} of ${quote.file}`;
    const text = element("samp", "", before, marked && element("mark", "", marked), after);
    text.translate = false;
    const note = [quote.note, inSeveralFiles && `from ${quote.file}`].filter(Boolean).join(", ");
    return element("div", "quote", link, text, note && element("p", "", ...prose(note)));
  });
  const rest = rows.length > MOST_QUOTES + 1 ? rows.splice(MOST_QUOTES) : [];
  return [...rows, folded(`${rest.length} more lines`, ...rest)];
}

/** @param {Finding} finding @param {string[]} sizes */
function bars({ bars }, sizes) {
  const longest = Math.max(...bars.map(({ bytes }) => bytes));
  const rows = bars.flatMap(({ label, bytes, estimated }, index) => {
    const bar = element("span", estimated ? "estimated" : "");
    bar.style.width = percent(bytes, longest);
    return [
      element("dt", "", label),
      element("dd", "track", bar),
      element("dd", "", estimated && "about ", sizes[index]),
    ];
  });
  return bars.length > 1 && element("dl", "bars", ...rows);
}

/** @param {Finding} finding */
function sums({ arithmetic }) {
  const made = list(arithmetic);
  if (made) made.className = "sums";
  return made;
}

/** @param {Fix} fix */
function fix({ summary, command: text, check, undo, needs, checked }) {
  const labels = [...needs.map((need) => `needs ${need}`), ...(checked ? ["enough by itself"] : [])];
  const words = element("p", "", ...prose(summary), ...labels.flatMap((label) => [" ", element("span", "tag", label)]));
  const extras = [check && folded("Check that it worked", command(check)), undo && folded("Undo", command(undo))];
  return element("div", "fix", words, text && command(text), ...extras);
}

/** The core draws it as for `--format html`, and has escaped the input in it. @param {string} html */
function timeline(html) {
  const drawn = new DOMParser().parseFromString(html, "text/html").body;
  drawn.querySelector("h2")?.remove();
  for (const heading of drawn.querySelectorAll("h2")) heading.replaceWith(element("h3", "", heading.textContent));
  return element("section", "timeline", element("h3", "", "The recording"), ...drawn.childNodes);
}

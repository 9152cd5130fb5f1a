// The first tab: every change to the input or to a choice asks again.

import { drawBasis } from "../basis.js";
import { announce, bringIntoView, button, element, fill, find } from "../dom.js";
import { History } from "../history.js";
import { refusal } from "../parts.js";
import { Choices } from "./choices.js";
import { EXAMPLES } from "./examples.js";
import { Input } from "./input.js";
import { CHOSEN } from "./marks.js";
import { drawQuestions, question } from "./questions.js";
import { drawReport } from "./report.js";
import { SYMPTOM, topicsOf } from "./topics.js";

/** @import { Core } from "../core.js" */
/** @import { ByField, Explained, Options, Place, Report } from "../types.js" */
/** @import { Content } from "./input.js" */
/** @typedef {Content & { chosen: ByField }} State */

/** An answer that comes sooner needs no word that it is coming. */
const SLOW_MS = 250;
/** @type {State} */
const NOTHING = { text: "", files: [], chosen: {} };

/** @param {Core} core @param {Options} options */
export function startExplain(core, options) {
  const tab = find("#explain", HTMLElement);
  const [card, shown] = [find(".answer", HTMLElement, tab), find("#report", HTMLElement)];
  const picker = find("#files", HTMLInputElement);
  const topics = topicsOf(options);
  const input = new Input(edited, takeText);
  const choices = new Choices(topics, () => edited(false), reveal);
  const history = new History(find(".history", HTMLElement, tab), { read, write, isOwn });
  let latest = 0;
  /** The question that had the focus is about to go, so its answer takes it. */
  let wasAsked = false;

  /** @returns {State} */
  function read() {
    return { ...input.content(), chosen: choices.values() };
  }

  /** @param {State} state */
  function write(state) {
    choices.replace(state.chosen);
    input.replace(state);
  }

  /** @param {State} state */
  function isOwn({ text, files, chosen }) {
    const isOwnText = text.trim() !== "" && !Object.values(EXAMPLES).includes(text);
    return isOwnText || files.length > 0 || Object.keys(chosen).length > 0;
  }

  /** @param {boolean} isWhole */
  function edited(isWhole) {
    history.tell("");
    void ask(isWhole);
  }

  /** @param {boolean} isWhole */
  async function ask(isWhole) {
    const [turn, files, chosen] = [++latest, input.files(), choices.values()];
    const inputs = files.map(({ name }) => name);
    const isEmpty = files.length === 0 && !chosen.symptom;
    find("#welcome", HTMLElement).hidden = !isEmpty;
    shown.ariaBusy = String(!isEmpty);
    if (isEmpty) {
      showBasis(inputs);
      return fill(shown, []);
    }
    const waiting = setTimeout(() => turn === latest && showWaiting(inputs), SLOW_MS);
    const answer = await core.ask("explain", { choices: chosen }, files);
    clearTimeout(waiting);
    if (turn !== latest) return;
    if (answer instanceof Error) {
      showBasis(inputs);
      fill(shown, [refusal(answer)]);
    } else {
      showAnswer(answer, inputs, isWhole);
    }
    shown.ariaBusy = "false";
    if (wasAsked) shown.querySelector("h2")?.focus({ preventScroll: true });
    if (isWhole || wasAsked) bringIntoView(card);
    wasAsked = false;
  }

  /** @param {string[]} inputs */
  function showWaiting(inputs) {
    showBasis(inputs);
    fill(shown, [element("p", "waiting", "Reading…")]);
  }

  /** @param {string[]} inputs @param {Report["understood"]} understood @param {ByField} refused */
  function showBasis(inputs, understood = [], refused = {}) {
    const grounds = [...inputs.map((text) => ({ text })), ...choices.show(understood, refused)];
    drawBasis(find(".basis", HTMLElement, card), grounds);
  }

  /** @param {Explained} answer @param {string[]} inputs @param {boolean} isWhole */
  function showAnswer(answer, inputs, isWhole) {
    /** @type {Report} */
    const report = JSON.parse(answer.json);
    const questions = drawQuestions(report, topics, { chosen: choices.values(), refused: answer.refused, choose });
    showBasis(inputs, report.understood, answer.refused);
    fill(shown, drawReport(report, answer, { inputs, questions, reveal }));
    announce(find("h2", HTMLElement, shown).textContent);

    const told = report.findings.filter(({ role }, index) => index === 0 || role !== "candidate");
    const quotes = told.flatMap(({ evidence }) => evidence).filter(({ file }) => file !== CHOSEN);
    const lines = answer.lines.filter(({ file }) => file !== CHOSEN);
    input.mark(quotes, lines);
    if (isWhole && quotes[0]) input.lineOf(quotes[0]);
  }

  /** @param {string} name @param {string} value */
  function choose(name, value) {
    wasAsked = true;
    choices.choose(name, value);
  }

  /** @param {Place} place */
  function reveal(place) {
    const line = input.lineOf(place);
    line?.closest(".editor, figure")?.scrollIntoView({ block: "nearest" });
    line?.animate({ backgroundColor: ["var(--mark)", "transparent"] }, 1500);
  }

  /** A new log is a new question, unless the visitor then says that it belongs with the old. @param {Content} content */
  function take(content) {
    if (input.files().length === 0) return input.add(content);
    const old = read();
    const keepBoth = button("Keep both", () => {
      write(old);
      input.add(content);
    });
    const what = Object.keys(old.chosen).length > 0 ? "input and choices" : "input";
    history.replace({ ...content, chosen: {} }, `This replaced your earlier ${what}.`, keepBoth);
  }

  /** @param {string} text */
  function takeText(text) {
    take({ text, files: [] });
  }

  find("#add-files", HTMLElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    input.add({ text: "", files: [...(picker.files ?? [])] });
    picker.value = "";
  });
  find("#clear", HTMLElement).addEventListener("click", () => {
    history.replace(NOTHING, "Cleared.");
    find("#log", HTMLElement).focus();
  });
  const examples = Object.entries(EXAMPLES).map(([name, text]) =>
    button(name, () => history.replace({ ...NOTHING, text }, "The example replaced your input.")),
  );
  find("#explain-examples", HTMLElement).append(...examples);
  find("#start", HTMLElement).append(question("symptom", SYMPTOM, choose));

  // The first diagnosis compiles the module's functions and builds its tables, so it is made before anyone waits.
  void core.ask("explain", { choices: {} }, [new File([EXAMPLES.vLLM], "example")]);
  // Something may have been pasted while the page was loading.
  input.add(NOTHING);
  return { takeText, takeFiles: (/** @type {File[]} */ files) => take({ text: "", files }) };
}

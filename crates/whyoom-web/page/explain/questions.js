// A report's open questions, each with a picker.

import { button, element } from "../dom.js";
import { picker } from "./choices.js";
import { FORMATS } from "./topics.js";

/** @import { ByField, Report } from "../types.js" */
/** @import { Topic } from "./topics.js" */
/** @typedef {(name: string, value: string) => void} Choose */

/**
 * @param {Report} report @param {Record<string, Topic>} topics
 * @param {{ chosen: ByField, refused: ByField, choose: Choose }} state
 */
export function drawQuestions({ questions, understood }, topics, { chosen, refused, choose }) {
  const model = understood.find(({ what }) => what === "model");
  const [drawn, last] = /** @type {[HTMLElement[], HTMLElement[]]} */ ([[], []]);
  for (const { flag } of questions) {
    const name = flag.slice("--".length);
    const topic = topics[name];
    if (!topic) continue;
    if (name === "model" && model && !refused.model) {
      // Only its format is open. Where a log names the model, no choice could change that.
      const canChange = model.from === "flag" || (model.from === "person" && !chosen.model);
      if (canChange) last.push(formatQuestion(chosen.model ?? model.value, choose));
    } else if (!chosen[name] || refused[name]) {
      drawn.push(question(name, topic, choose, refused[name] && `“${chosen[name]}”: ${refused[name]}.`));
    }
  }
  return [...drawn, ...last];
}

/** @param {string} name @param {Topic} topic @param {Choose} choose @param {string} [problem] */
export function question(name, topic, choose, problem) {
  const offersAll = topic.all === topic.picks;
  return asked(
    topic.ask,
    picks(topic.picks, (value) => choose(name, value)),
    !offersAll && otherAnswer(name, topic, choose),
    problem && Object.assign(element("p", "note unused", problem), { role: "alert" }),
  );
}

/** @param {string} model @param {Choose} choose */
function formatQuestion(model, choose) {
  return asked(
    "Which format (quantisation) is the model in?",
    picks(FORMATS, (format) => choose("model", `${model} ${format}`)),
  );
}

/** @param {string} ask @param {import("../dom.js").Child[]} body */
function asked(ask, ...body) {
  return element("fieldset", "", element("legend", "", ask), ...body);
}

/** @param {Record<string, string>} values @param {(value: string) => void} pick */
function picks(values, pick) {
  return element("div", "picks", ...Object.entries(values).map(([value, words]) => button(words, () => pick(value))));
}

/** It counts only once it is sent, since the answer replaces the question. @param {string} name @param {Topic} topic @param {Choose} choose */
function otherAnswer(name, topic, choose) {
  const control = picker(name, topic);
  control.ariaLabel = topic.ask;
  const form = element("form", "", control, element("button", "", "OK"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (control.value.trim()) choose(name, control.value);
  });
  return form;
}

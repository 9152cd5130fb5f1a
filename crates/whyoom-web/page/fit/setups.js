// Draws the answers that need no command: what a machine runs, what a model needs, and a model's formats.

import { element } from "../dom.js";
import { command, copies, grouped, headline, list, section } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Choices, ChoicesView, Copies, Formats, FormatsView, Needs, NeedsView, Setup } from "../types.js" */

/** @param {Copies & ChoicesView} answer @returns {Child[]} */
export function drawChoices(answer) {
  /** @type {Choices} */
  const { machine, models, assumptions } = JSON.parse(answer.json);
  return [
    models.length > 0
      ? headline("good", "You can run these models.", `On ${machine}. The largest comes first.`)
      : headline("bad", "None of the usual models fits.", `On ${machine}. Try fewer users, or a shorter context.`),
    ...models.map((choice, index) => setup(choice.model.replace(/.*\//, ""), choice, answer.weights[index])),
    section("Assumed", list(assumptions)),
    copies(answer),
  ];
}

/** @param {Copies & NeedsView} answer @returns {Child[]} */
export function drawNeeds(answer) {
  /** @type {Needs} */
  const needs = JSON.parse(answer.json);
  const subject = `${answer.subject}, with ${demand(needs)}.`;
  return [
    needs.setups.length > 0
      ? headline("good", "You need one of these.", subject)
      : headline("bad", "No machine of up to 8 GPUs runs this.", subject),
    ...needs.setups.map((need, index) => setup(`${need.gpus} × ${need.gpu}`, need, answer.weights[index])),
    section("Assumed", list(needs.assumptions)),
    copies(answer),
  ];
}

/** @param {Copies & FormatsView} answer @returns {Child[]} */
export function drawFormats(answer) {
  /** @type {Formats} */
  const table = JSON.parse(answer.json);
  const titles = ["Format", "Weights", "Longest context", "With 8-bit cache"];
  const rows = table.formats.flatMap((format, index) => {
    const [engine, weights] = answer.formats[index] ?? [];
    const contexts = [format.max_context, format.max_context_8_bit_cache].map((most) =>
      most ? grouped(most) : "none",
    );
    const cells = [format.quantisation + (format.named ? " *" : ""), weights, ...contexts];
    const row = element("tr", format.max_context ? "" : "unfit", ...cells.map((cell) => element("td", "", cell)));
    if (engine === answer.formats[index - 1]?.[0]) return [row];
    return [element("tr", "", Object.assign(element("th", "engine", engine), { colSpan: titles.length })), row];
  });
  const head = element("thead", "", element("tr", "", ...titles.map((title) => element("th", "", title))));
  const fitting = table.formats.filter((format) => format.max_context).length;
  return [
    fitting > 0
      ? headline("good", `It fits in ${fitting} of ${table.formats.length} formats.`, answer.subject)
      : headline("bad", "No format fits completely.", answer.subject),
    element("table", "formats", head, element("tbody", "", ...rows)),
    table.setup && setup("Start with this command", table.setup, answer.weights),
    section("Assumed", list(table.assumptions)),
    copies(answer),
  ];
}

/** @param {string} title @param {Setup} setup @param {string | null | undefined} weights */
function setup(title, setup, weights) {
  const details = [setup.quantisation, `${weights} of weights`, demand(setup), setup.note].filter(Boolean).join(", ");
  return element("div", "setup", element("h3", "", title), element("p", "cost", details), command(setup.command));
}

/** @param {{ users: number, context: number }} demand */
function demand({ users, context }) {
  if (users === 1) return `a context of ${grouped(context)} tokens`;
  return `${grouped(users)} users of ${grouped(context)} tokens each`;
}

// Draws whether one launch fits, or all those of a deployment.

import { button, element } from "../dom.js";
import { command, copies, headline, list, prose, section } from "../parts.js";
import { account } from "./account.js";

/** @import { Child } from "../dom.js" */
/** @import { Copies, Deployment, DeploymentView, Launch, LaunchView, Rewrite } from "../types.js" */
/** @typedef {{ number: number, place: string }} Alone The one launch to size, of several. */

const TONES = { fits: "good", tight: "doubt", spills: "doubt", "does-not-fit": "bad", unknown: "doubt" };
const LIST = new Intl.ListFormat("en-GB");

/** @param {Copies & DeploymentView} answer @param {(alone: Alone) => void} choose @returns {Child[]} */
export function drawLaunches(answer, choose) {
  /** @type {Deployment} */
  const { verdict, launches } = JSON.parse(answer.json);
  const [first, firstView] = [launches[0], answer.launches[0]];
  if (launches.length === 1 && first && firstView) {
    return [
      headline(TONES[verdict], answer.headline, firstView.accounts.length > 0 && firstView.subject),
      ...details(first, firstView, answer.slider?.command),
      copies(answer),
    ];
  }
  const fitting = launches.filter((launch) => launch.verdict === "fits").length;
  const divisions = launches.map(
    ({ division }) => division && rewrite(`To make them all fit, ${LIST.format(division.changes)}`, division),
  );
  const each = launches.map((launch, index) => {
    const view = answer.launches[index];
    return view && foldedLaunch(index + 1, launch, view, choose);
  });
  return [
    headline(TONES[verdict], answer.headline, `Launches that fit: ${fitting} of ${launches.length}.`),
    section("To fix it", ...divisions),
    section("Each launch, in the order they start", ...each),
    copies(answer),
  ];
}

/** @param {number} position @param {Launch} launch @param {LaunchView} view @param {(alone: Alone) => void} choose */
function foldedLaunch(position, launch, view, choose) {
  const place = launch.name ? `${launch.name}, line ${launch.line}` : `line ${launch.line}`;
  const others = LIST.format(launch.shares_with.map(String));
  const summary = element(
    "summary",
    "",
    `${position}. ${launch.model.id ?? "No model"} (${place}) `,
    element("strong", TONES[launch.verdict], view.headline),
  );
  // Where the launches are mended together, a rewrite of one alone would be a second, weaker answer.
  const shown = launch.division ? { ...launch, rewrites: [], advice: [] } : launch;
  const made = element(
    "details",
    "launch",
    summary,
    view.accounts.length > 0 && element("p", "cost", `${view.subject}.`),
    others && element("p", "cost", `It shares a GPU with launch ${others}.`),
    ...details(shown, view),
    button("Size it alone", () => choose({ number: view.number, place })),
  );
  made.open = launch.verdict !== "fits";
  return made;
}

/**
 * What varies in length comes after the bars, so that they stay put while the slider moves.
 * @param {Launch} fit @param {LaunchView} view @param {string | null} [edited] @returns {Child[]}
 */
function details(fit, view, edited) {
  const cause = fit.cause && element("code", "tag cause", fit.cause);
  return [
    ...view.accounts.map((device) => account(device, fit.verdict !== "fits" && fit.verdict !== "tight")),
    fit.verdict !== "fits" && element("p", "lead", ...prose(fit.summary), " ", cause),
    view.capacity && element("p", "capacity", view.capacity),
    section("Your command with this context", edited && command(edited)),
    section("Change the command", ...fit.rewrites.map((one, index) => rewrite(view.rewrite_titles[index] ?? "", one))),
    section(view.advice_title, list(fit.advice)),
    section("Assumed", list(view.assumptions)),
  ];
}

/** @param {string} title @param {Rewrite} rewrite */
function rewrite(title, { cost, command: text }) {
  return element(
    "div",
    "fix",
    element("p", "", `${title}.`, element("span", "cost", ` Cost: ${cost}.`)),
    command(text),
  );
}

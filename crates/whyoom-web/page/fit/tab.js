// The second tab: every change to a field or the slider asks again.

import { drawBasis } from "../basis.js";
import { announce, bringIntoView, button, element, fill, find } from "../dom.js";
import { History } from "../history.js";
import { refusal } from "../parts.js";
import { EXAMPLES } from "./examples.js";
import { Form } from "./form.js";
import { offerGpus } from "./gpus.js";
import { drawChoices, drawFormats, drawNeeds } from "./setups.js";
import { ContextSlider } from "./slider.js";
import { drawLaunches } from "./verdict.js";

/** @import { Ground } from "../basis.js" */
/** @import { Core } from "../core.js" */
/** @import { Child } from "../dom.js" */
/** @import { ByField, Fitted, Options } from "../types.js" */
/** @import { Alone } from "./verdict.js" */
/** @typedef {{ fields: ByField, modelFile?: File }} State */

const MODEL_FILE = /\.gguf$|config.*\.json$/i;
const CHOOSE_A_GPU = "Choose your GPU.";

/** What to do first, if the question cannot be asked yet. @param {ByField} fields @param {boolean} hasModelFile */
function firstStep({ mode, command, gpu, memory, model }, hasModelFile) {
  if (mode === "run") return gpu || memory ? undefined : CHOOSE_A_GPU;
  if (hasModelFile) return undefined;
  if (mode === "need") return model ? undefined : "Type the name of a model. You get the smallest GPUs that run it.";
  return command ? undefined : "Paste the command that starts your model. It is never run.";
}

/** @param {State} state */
function isOwn({ fields, modelFile }) {
  const names = Object.keys(fields).filter((name) => name !== "mode");
  /** @param {ByField} example */
  const isAllFrom = (example) => names.every((name) => fields[name] === example[name]);
  return Boolean(modelFile) || !Object.values(EXAMPLES).some(isAllFrom);
}

/** @param {Core} core @param {Options} options */
export function startFit(core, options) {
  const form = new Form();
  const [card, shown] = [find("#fit .answer", HTMLElement), find("#verdict", HTMLElement)];
  const picker = find("#model", HTMLInputElement);
  const slider = new ContextSlider(ask);
  const history = new History(find(".history", HTMLElement, form.place), { read, write, isOwn });
  /** @type {File | undefined} */
  let modelFile;
  /** @type {Alone | undefined} */
  let alone;
  let [latest, latestEdit] = [0, 0];

  /** @returns {State} */
  function read() {
    return { fields: form.values(), modelFile };
  }

  /** @param {State} state */
  function write(state) {
    form.replace(state.fields);
    modelFile = state.modelFile;
    sizeAlone(undefined);
  }

  /** The slider's value belongs to one launch, so it starts afresh too. @param {Alone | undefined} launch */
  function sizeAlone(launch) {
    alone = launch;
    slider.tokens = undefined;
    edited();
  }

  function edited() {
    latestEdit++;
    form.showMode();
    history.tell("");
    void ask();
  }

  async function ask() {
    const [turn, edit] = [++latest, latestEdit];
    const inForce = form.inForce();
    /** @type {ByField} */
    const fields = { mode: form.mode, ...Object.fromEntries(inForce.map(({ name, value }) => [name, value])) };
    const files = modelFile && form.mode !== "run" ? [modelFile] : [];
    const step = firstStep(fields, files.length > 0);
    shown.ariaBusy = "true";
    const answer = step ?? (await core.ask("fit", { ...fields, launch: alone?.number, slider: slider.tokens }, files));
    // While the slider moves, an answer that is a step behind is better than none.
    if (edit !== latestEdit) return;
    drawBasis(find(".basis", HTMLElement, card), grounds(inForce, files));
    slider.show(typeof answer === "object" && "slider" in answer ? answer.slider : null);
    const lacksGpu = form.mode === "command" && !fields.gpu && !fields.memory;
    // A manifest may name its own GPU, so the question is tried without one.
    fill(shown, draw(answer instanceof Error && lacksGpu ? CHOOSE_A_GPU : answer));
    shown.ariaBusy = String(turn !== latest);
    if (shown.checkVisibility()) announce(shown.querySelector("h2")?.textContent ?? "");
  }

  /** @param {Fitted | Error | string} answer @returns {Child[]} */
  function draw(answer) {
    if (typeof answer === "string") return [element("p", "waiting", answer)];
    if (answer instanceof Error) return [refusal(answer)];
    if (answer.kind === "choices") return drawChoices(answer);
    if (answer.kind === "needs") return drawNeeds(answer);
    if (answer.kind === "formats") return drawFormats(answer);
    return drawLaunches(answer, (launch) => {
      sizeAlone(launch);
      bringIntoView(card);
    });
  }

  /** @param {ReturnType<Form["inForce"]>} inForce @param {File[]} files @returns {Ground[]} */
  function grounds(inForce, files) {
    const all = inForce
      .filter(({ name }) => name !== "command")
      .map(({ name, label, words }) => ({
        text: `${label}: ${words}`,
        remove() {
          form.replace({ ...form.values(), [name]: "" });
          edited();
        },
      }));
    for (const { name } of files) all.push({ text: `Model file: ${name}`, remove: () => takeModel(undefined) });
    if (alone) all.push({ text: `Only the launch at ${alone.place}`, remove: () => sizeAlone(undefined) });
    return all;
  }

  /** @param {File | undefined} file */
  function takeModel(file) {
    const mode = form.mode === "run" ? "command" : form.mode;
    write({ fields: { ...form.values(), mode }, modelFile: file });
  }

  /** A model's file belongs to the command that it came with. @param {string} command @param {File} [file] */
  function takeText(command, file) {
    const state = { fields: { ...form.values(), mode: "command", command }, modelFile: file };
    history.replace(state, "This replaced your earlier command.");
  }

  /** @param {File[]} files */
  async function takeFiles(files) {
    const models = files.filter(({ name }) => MODEL_FILE.test(name));
    const scripts = files.filter((file) => !models.includes(file));
    if (models.length > 1 || scripts.length > 1) {
      return history.tell("Drop one script or manifest, and one model file, at a time.");
    }
    if (scripts.length === 0) return takeModel(models[0]);
    shown.ariaBusy = "true";
    const text = await core.ask("script", {}, scripts);
    if (typeof text === "string") return takeText(text, models[0]);
    edited();
    history.tell(`${text.message}.`);
  }

  offerGpus(find("select", HTMLSelectElement, form.place), options.gpus);
  find("#repositories", HTMLElement).append(...options.models.map((name) => new Option(name)));
  form.place.addEventListener("input", ({ target }) => {
    if (target === picker) return;
    const isAnotherLaunch = target instanceof Element && target.matches("#command, [name=mode]");
    if (isAnotherLaunch) sizeAlone(undefined);
    else edited();
  });
  find("#choose-model", HTMLElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    takeModel(picker.files?.[0]);
    picker.value = "";
  });
  find("#clear-fit", HTMLElement).addEventListener("click", () => {
    history.replace({ fields: { mode: form.mode } }, "Cleared.");
  });
  const examples = Object.entries(EXAMPLES).map(([name, example]) =>
    button(name, () => {
      history.replace({ fields: { mode: "command", ...example } }, "The example replaced your input.");
      bringIntoView(card);
    }),
  );
  find("#fit-examples", HTMLElement).append(...examples);
  // Something may have been typed while the page was loading.
  write({ fields: { ...EXAMPLES.vLLM, ...form.values() } });
  return { takeText, takeFiles };
}

// The fields that show what was understood, and hold what the visitor chose in its place.

import { button, element, fill, find } from "../dom.js";

/** @import { Ground } from "../basis.js" */
/** @import { Child } from "../dom.js" */
/** @import { ByField, Place, Understood } from "../types.js" */
/** @import { Topic } from "./topics.js" */
/** @typedef {{ topic: Topic, control: HTMLInputElement | HTMLSelectElement, note: HTMLElement }} Field */

const UNKNOWN = "Unknown";

/** A list, or a box that offers the topic's suggestions. @param {string} name @param {Topic} topic */
export function picker(name, { all, hint = "", suggestions }) {
  if (all) {
    const options = Object.entries(all).map(([value, words]) => new Option(words, value));
    return element("select", "", new Option("Another…", ""), ...options);
  }
  const box = element("input");
  Object.assign(box, { placeholder: hint, spellcheck: false, autocapitalize: "off", autocomplete: "off" });
  if (suggestions) box.setAttribute("list", `${name}-suggestions`);
  return box;
}

export class Choices {
  /** @type {Map<string, Field>} */
  #fields = new Map();
  #changed;
  #reveal;

  /** @param {Record<string, Topic>} topics @param {() => void} changed @param {(place: Place) => void} reveal */
  constructor(topics, changed, reveal) {
    this.#changed = changed;
    this.#reveal = reveal;
    const place = find("#understood", HTMLElement);
    for (const [name, topic] of Object.entries(topics)) {
      const [control, note] = [picker(name, topic), Object.assign(element("p", "note"), { id: `${name}-note` })];
      control.name = name;
      control.setAttribute("aria-describedby", note.id);
      control.addEventListener("input", changed);
      const offered = element("datalist", "", ...(topic.suggestions ?? []).map((value) => new Option(value)));
      offered.id = `${name}-suggestions`;
      place.append(element("div", name, element("label", "", topic.label, control), note, offered));
      this.#fields.set(name, { topic, control, note });
    }
  }

  /** @returns {ByField} */
  values() {
    const all = [...this.#fields].map(([name, { control }]) => [name, control.value.trim()]);
    return Object.fromEntries(all.filter(([, value]) => value));
  }

  /** @param {ByField} values */
  replace(values) {
    for (const [name, { control }] of this.#fields) control.value = values[name] ?? "";
  }

  /** @param {string} name @param {string} value */
  choose(name, value) {
    this.replace({ ...this.values(), [name]: value });
    this.#changed();
  }

  /** Fills in the fields, and returns the choices in force. @param {Understood[]} understood @param {ByField} refused */
  show(understood, refused) {
    /** @type {Ground[]} */
    const grounds = [];
    const format = understood.find(({ what }) => what === "format");
    for (const [name, { topic, control, note }] of this.#fields) {
      const [chosen, entry] = [control.value.trim(), understood.find(({ what }) => what === name)];
      const read = entry?.from === "flag" ? undefined : entry;
      const shown = read?.value ?? (name === "gpus" ? "" : UNKNOWN);
      if (control instanceof HTMLInputElement) control.placeholder = shown;
      else find("option", HTMLOptionElement, control).text = shown;
      control.classList.toggle("read", Boolean(read));
      control.ariaInvalid = String(name in refused);

      const assumed = name === "model" && format && ` Its format is not known, so ${format.value} is assumed.`;
      const isUnused = Boolean(chosen) && (name in refused || Boolean(read));
      fill(note, name in refused ? [`Not used: ${refused[name]}.`] : [...this.#source(chosen, entry), assumed]);
      note.classList.toggle("unused", isUnused);
      if (!chosen) continue;
      const text = `${topic.label}: ${topic.picks[chosen] ?? chosen}${isUnused ? " (not used)" : ""}`;
      grounds.push({ text, remove: () => this.choose(name, "") });
    }
    return grounds;
  }

  /** Where a field's value comes from. @param {string} chosen @param {Understood | undefined} entry @returns {Child[]} */
  #source(chosen, entry) {
    if (!entry) return [];
    const { value, from, file, line } = entry;
    if (from === "flag") return [value === chosen ? "Your choice." : `Your choice: ${value}.`];
    const link = file && line && button(`line ${line}`, () => this.#reveal({ file, line }));
    if (link) link.title = `Show line ${line} of ${file}`;
    const where = link || "your input";
    if (chosen) return ["Not used: ", where, ` says “${value}”, and that comes first.`];
    return from === "assumed" ? ["Assumed."] : ["From ", where, "."];
  }
}

// The second tab's fields. A field that the chosen question does not show has no say in it.

import { find } from "../dom.js";

/** @import { ByField } from "../types.js" */

export class Form {
  place = find("#fit-question", HTMLElement);
  #controls = /** @type {(HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement)[]} */ ([
    ...this.place.querySelectorAll("[name]:not([name=mode])"),
  ]);

  get mode() {
    return find("[name=mode]:checked", HTMLInputElement, this.place).value;
  }

  /** Hides the fields of the other questions. */
  showMode() {
    for (const part of this.place.querySelectorAll("[data-modes]")) {
      part.toggleAttribute("hidden", !part.getAttribute("data-modes")?.split(" ").includes(this.mode));
    }
  }

  /** Of every field, shown or not. @returns {ByField} */
  values() {
    const filled = this.#controls.filter(({ value }) => value.trim());
    return { mode: this.mode, ...Object.fromEntries(filled.map(({ name, value }) => [name, value])) };
  }

  /** @param {ByField} values */
  replace(values) {
    for (const control of this.#controls) control.value = values[control.name] ?? "";
    find(`[name=mode][value=${values.mode}]`, HTMLInputElement, this.place).checked = true;
  }

  /** The fields that the chosen question has, where they are filled in. */
  inForce() {
    const filled = this.#controls.filter((control) => control.value.trim() && !control.closest("[data-modes][hidden]"));
    return filled.map((control) => ({
      name: control.name,
      // A command's blank lines count towards its line numbers.
      value: control.name === "command" ? control.value : control.value.trim(),
      label: control.closest("label")?.querySelector("span")?.textContent,
      words: control instanceof HTMLSelectElement ? control.selectedOptions[0]?.text : control.value.trim(),
    }));
  }
}

// The list of GPUs.

import { element } from "../dom.js";

/** @import { Gpu } from "../types.js" */

/** @type {Record<string, string>} */
const GROUPS = {
  nvidia: "NVIDIA",
  spark: "DGX Spark",
  jetson: "Jetson",
  amd: "AMD",
  "amd-apu": "AMD iGPU, by RAM",
  intel: "Intel",
  apple: "Apple",
};

/** @param {HTMLSelectElement} select @param {Gpu[]} gpus */
export function offerGpus(select, gpus) {
  /** @type {Map<string, HTMLOptGroupElement>} */
  const groups = new Map();
  for (const { name, platform } of gpus) {
    const group = groups.get(platform) ?? Object.assign(element("optgroup"), { label: GROUPS[platform] ?? platform });
    groups.set(platform, group);
    // Without the maker, typing "h100" or "rtx 4090" finds the card.
    group.append(new Option(name.replace(/^(NVIDIA|AMD|Intel|Apple|Tesla) (GeForce |Radeon |Instinct )?/, ""), name));
  }
  select.append(...groups.values(), new Option("No GPU", "none"));
}

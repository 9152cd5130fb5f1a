// Runs the module off the main thread, where it can also read a file in pieces.

import { explain, fit, initSync, options, script } from "../generated/whyoom_web.js";

/** @import { Reply, Request } from "./types.js" */

/** @param {File} file */
function source(file) {
  return {
    name: file.name,
    size: file.size,
    /** @param {number} offset @param {Uint8Array} buffer */
    read(offset, buffer) {
      const piece = new FileReaderSync().readAsArrayBuffer(file.slice(offset, offset + buffer.length));
      buffer.set(new Uint8Array(piece));
      return piece.byteLength;
    },
  };
}

/** @param {Request} request @returns {Reply} */
function reply({ module, call, question, files }) {
  try {
    initSync({ module });
    const [asked, sources] = [JSON.stringify(question), files.map(source)];
    if (call === "explain") return { answer: explain(asked, sources) };
    if (call === "fit") return { answer: fit(asked, sources[0]) };
    return { answer: call === "script" ? script(sources[0]) : options() };
  } catch (error) {
    // The module refuses input with a plain Error; any other kind leaves its memory in doubt.
    if (error instanceof Error && error.name === "Error") return { error: error.message, crashed: false };
    return { error: `whyoom failed on this input, which is a bug (${error})`, crashed: true };
  }
}

onmessage = (event) => postMessage(reply(event.data));

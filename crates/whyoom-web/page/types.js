// The questions that whyoom-web takes and the answers that it gives, as far as the page reads them.

/**
 * @typedef {{ name: string, platform: string }} Gpu
 * @typedef {{ gpus: Gpu[], engines: string[], models: string[] }} Options
 * @typedef {Record<string, string>} ByField
 *
 * @typedef {{ file: string, line: number, text: string, mark: [number, number] | null, note: string | null }} Evidence
 * @typedef {{ file: string, line: number }} Place
 * @typedef {{ what: string, value: string, from: string, file: string | null, line: number | null }} Understood
 * @typedef {{ file: string, number: number, text: string }} Line
 *
 * @typedef {object} Fix
 * @property {string} summary
 * @property {string | null} command
 * @property {string | null} check
 * @property {string | null} undo
 * @property {string[]} needs
 * @property {boolean} checked
 *
 * @typedef {object} Finding
 * @property {string} cause
 * @property {"root" | "next" | "contributing" | "candidate"} role
 * @property {"certain" | "likely" | "possible"} confidence
 * @property {string} summary
 * @property {Evidence[]} evidence
 * @property {string[]} arithmetic
 * @property {{ label: string, bytes: number, estimated: boolean }[]} bars
 * @property {Fix[]} fixes
 *
 * @typedef {object} Report
 * @property {string} cause
 * @property {Finding["confidence"]} confidence
 * @property {string} summary
 * @property {Finding[]} findings
 * @property {{ cause: string, reason: string }[]} ruled_out
 * @property {{ command: string, tells: string }[]} collect
 * @property {Understood[]} understood
 * @property {{ flag: string }[]} questions
 * @property {(Place & { cause: string })[]} earlier
 * @property {string[]} notes
 *
 * @typedef {{ json: string, markdown: string }} Copies
 * @typedef {Copies & { sizes: string[][], lines: Line[], timeline: string | null, refused: ByField }} Explained
 *
 * @typedef {{ command: string, changes: string[], cost: string }} Rewrite
 *
 * @typedef {object} Fit
 * @property {"fits" | "tight" | "spills" | "does-not-fit" | "unknown"} verdict
 * @property {string | null} cause
 * @property {string} summary
 * @property {Rewrite[]} rewrites
 * @property {string[]} advice
 * @property {{ id: string | null }} model
 *
 * @typedef {Fit & { line: number, name: string | null, shares_with: number[], division: Rewrite | null }} Launch
 * @typedef {Fit & { launches: Launch[] }} Deployment
 * @typedef {{ label: string, bytes: number, size: string, range: string | null }} Part
 * @typedef {{ title: string, size: number, limit: Part | null, parts: Part[] }} Account
 * @typedef {{ own: number, most: number, slots: number, command: string | null }} Slider
 *
 * @typedef {object} LaunchView
 * @property {number} number
 * @property {string} headline
 * @property {string} subject
 * @property {Account[]} accounts
 * @property {string | null} capacity
 * @property {string[]} rewrite_titles
 * @property {string} advice_title
 * @property {string[]} assumptions
 *
 * @typedef {{ kind: "launches", headline: string, launches: LaunchView[], slider: Slider | null }} DeploymentView
 *
 * @typedef {object} Setup
 * @property {string} quantisation
 * @property {number} context
 * @property {number} users
 * @property {string | null} note
 * @property {string} command
 *
 * @typedef {{ quantisation: string, named: boolean, max_context: number | null, max_context_8_bit_cache: number | null }} Format
 * @typedef {{ formats: Format[], setup: Setup | null, assumptions: string[] }} Formats
 * @typedef {{ kind: "formats", subject: string, formats: [string, string][], weights: string | null }} FormatsView
 * @typedef {{ machine: string, models: (Setup & { model: string })[], assumptions: string[] }} Choices
 * @typedef {{ kind: "choices", weights: string[] }} ChoicesView
 * @typedef {{ users: number, context: number, setups: (Setup & { gpu: string, gpus: number })[], assumptions: string[] }} Needs
 * @typedef {{ kind: "needs", subject: string, weights: string[] }} NeedsView
 * @typedef {Copies & (DeploymentView | FormatsView | ChoicesView | NeedsView)} Fitted
 *
 * @typedef {{ explain: Explained, fit: Fitted, script: string, options: Options }} Answers
 * @typedef {{ module: WebAssembly.Module, call: keyof Answers, question: object, files: File[] }} Request
 * @typedef {{ answer: string } | { error: string, crashed: boolean }} Reply
 */

export {};

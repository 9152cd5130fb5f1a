import { execFileSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";

export const IS_FIREFOX = process.env.WHYOOM_BROWSER === "firefox";

/** @param {string} lookUp A shell command that prints a path. */
function onPath(lookUp) {
  return execFileSync("sh", ["-c", lookUp], { encoding: "utf8" }).trim();
}

/**
 * Chromium, or Firefox if WHYOOM_BROWSER says so: the one that CHROMIUM or FIREFOX names, or the one on PATH.
 * @param {string} [downloadsPath]
 */
export function launch(downloadsPath) {
  if (IS_FIREFOX) {
    // This channel drives an ordinary Firefox by WebDriver BiDi. Playwright 1.65 sends a command that ESR 153 lacks.
    return firefox.launch({
      downloadsPath,
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX ?? onPath("command -v firefox-esr || command -v firefox"),
      firefoxUserPrefs: { "dom.events.testing.asyncClipboard": true },
    });
  }
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath("command -v chromium"),
    downloadsPath,
    args: ["--disable-gpu", "--disable-quic"],
  });
}

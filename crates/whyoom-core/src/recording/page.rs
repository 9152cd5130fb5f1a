//! A diagnosis and its timeline as one HTML page. It has no scripts and loads nothing.

use std::fmt::Write;

use super::sample::Level;
use super::{Pool, Recording, duration};
use crate::bytes::Bytes;
use crate::report::{Report, Style, inert};
use crate::text::redact;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// The plot's size, and the room left of it and above it for labels.
const WIDTH: f64 = 780.0;
const HEIGHT: f64 = 130.0;
const LEFT: f64 = 84.0;
const TOP: f64 = 18.0;
/// A recording of more than twice this length also gets a close-up of its end.
const CLOSE_UP_MS: u64 = 120_000;

impl Report {
    /// The report as a page, with the timeline of the recording that it came from.
    pub fn html(&self, recording: Option<&Recording>) -> String {
        let text = escape(&self.text(Style {
            verbose: true,
            ..Style::default()
        }));
        let (cause, summary) = (self.cause, escape(&self.summary));
        let timeline = recording.map(Recording::timeline).unwrap_or_default();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>whyoom: {cause}</title>\n<style>\n{STYLE}</style>\n<main>\n\
             <p class=\"cause\">{cause}, {}</p>\n<h1>{summary}</h1>\n{timeline}\
             <h2>Diagnosis</h2>\n<pre>{text}</pre>\n</main>\n</html>\n",
            self.confidence
        )
    }
}

impl Recording {
    /// The command, the plots and the kernel's events, as HTML.
    pub fn timeline(&self) -> String {
        let mut html = String::new();
        if let Some(command) = self.shown_command() {
            let ending = self
                .ending
                .map(|ending| format!("\n# It {ending} after {}.", duration(ending.ms)));
            let _ = writeln!(
                html,
                "<pre>$ {}{}</pre>",
                escape(&command),
                ending.unwrap_or_default()
            );
        }
        let Some(end) = self.latest().map(|sample| sample.ms.max(1)) else {
            return html;
        };
        html += "<h2>Timeline</h2>\n<p><span class=\"key used\"></span> in use \
                 <span class=\"key own\"></span> by the command <span class=\"key event\"></span> an event</p>\n";
        let plots = |from| {
            self.pools()
                .into_iter()
                .map(|pool| self.plot(pool, from, end))
                .collect::<String>()
        };
        html += &plots(0);
        if end > 2 * CLOSE_UP_MS {
            html += &format!(
                "<h2>The last {}</h2>\n{}",
                duration(CLOSE_UP_MS),
                plots(end - CLOSE_UP_MS)
            );
        }
        let events = self
            .kernel
            .iter()
            .map(|(ms, text)| format!("{:>8}  {}\n", duration(*ms), escape(&redact(text))));
        html + &self
            .kernel
            .front()
            .map(|_| format!("<pre>{}</pre>\n", events.collect::<String>()))
            .unwrap_or_default()
    }

    fn plot(&self, pool: Pool, from: u64, to: u64) -> String {
        let levels: Vec<_> = self
            .levels(pool)
            .into_iter()
            .filter(|level| level.ms >= from)
            .collect();
        let Some(peak) = levels.iter().max_by_key(|level| level.used) else {
            return String::new();
        };
        let x = |ms: u64| LEFT + WIDTH * (ms.clamp(from, to) - from) as f64 / (to - from) as f64;
        let y = |bytes: Bytes| TOP + HEIGHT * (1.0 - bytes.ratio(peak.limit).min(1.0));
        let (right, bottom) = (LEFT + WIDTH, TOP + HEIGHT);
        let area = |class: &str, figure: fn(&Level) -> Option<Bytes>| {
            let points: Vec<_> = levels
                .iter()
                .filter_map(|level| Some((x(level.ms), y(figure(level)?))))
                .collect();
            let feet = [points.last(), points.first()]
                .into_iter()
                .flatten()
                .map(|(x, _)| (*x, bottom));
            let outline: String = points
                .iter()
                .copied()
                .chain(feet)
                .map(|(x, y)| format!("{x:.1},{y:.1} "))
                .collect();
            format!("<polygon class=\"{class}\" points=\"{outline}\"/>\n")
        };
        let caption = format!("{pool}: peak {} of {}", peak.used, peak.limit);
        let mut svg = area("used", |level| Some(level.used)) + &area("own", |level| level.own);
        for part in 0..=2 {
            let bytes = peak.limit / 2 * part;
            let _ = writeln!(
                svg,
                "<path class=\"grid\" d=\"M{LEFT} {0:.1}H{right}\"/><text x=\"{1}\" y=\"{0:.1}\" dy=\"4\" text-anchor=\"end\">{bytes}</text>",
                y(bytes),
                LEFT - 8.0
            );
        }
        for ms in (0..=4).map(|part| from + (to - from) / 4 * part) {
            let _ = writeln!(
                svg,
                "<text x=\"{:.1}\" y=\"{}\" text-anchor=\"middle\">{}</text>",
                x(ms),
                bottom + 18.0,
                duration(ms)
            );
        }
        let ending = self
            .ending
            .filter(|ending| ending.is_failure())
            .map(|ending| (ending.ms, format!("It {ending}.")));
        for (ms, text) in self
            .kernel
            .iter()
            .cloned()
            .chain(ending)
            .filter(|(ms, _)| *ms >= from)
        {
            let title = escape(&redact(&text));
            let _ = writeln!(
                svg,
                "<path class=\"event\" d=\"M{:.1} {TOP}V{bottom}\"><title>{title}</title></path>",
                x(ms)
            );
        }
        format!(
            "<figure><figcaption>{caption}</figcaption>\n\
             <svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{caption}\">\n{svg}</svg></figure>\n",
            right + 30.0,
            bottom + 26.0
        )
    }
}

fn escape(text: &str) -> String {
    inert(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

//! `fit`'s answers, worded by the core and ready to draw.

use anyhow::Result;
use serde::Serialize;
use whyoom_core::internal::{
    Bytes, Choices, Deployment, Device, Fit, FormatTable, Needs, Segment, Style, fence,
};

use super::slider::Slider;
use crate::printed;

#[derive(Serialize)]
pub struct Answer {
    json: String,
    markdown: String,
    #[serde(flatten)]
    view: View,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum View {
    Launches {
        /// Of the worst.
        headline: &'static str,
        launches: Vec<Launch>,
        slider: Option<Slider>,
    },
    Formats {
        subject: String,
        /// Each format's engine and weights, in words.
        formats: Vec<[String; 2]>,
        weights: Option<String>,
    },
    Choices {
        /// Of each set-up, in words.
        weights: Vec<String>,
    },
    Needs {
        subject: String,
        weights: Vec<String>,
    },
}

#[derive(Serialize)]
struct Launch {
    /// What `--launch` calls it. Launches are listed as they start, which may not be as they are written.
    number: usize,
    headline: &'static str,
    subject: String,
    accounts: Vec<Account>,
    capacity: Option<String>,
    rewrite_titles: Vec<String>,
    advice_title: &'static str,
    assumptions: Vec<String>,
}

#[derive(Serialize)]
struct Account {
    title: String,
    /// Zero if the device's size is not known.
    size: Bytes,
    limit: Option<Part>,
    parts: Vec<Part>,
}

#[derive(Serialize)]
struct Part {
    label: String,
    bytes: Bytes,
    size: String,
    /// Of an estimate.
    range: Option<String>,
}

impl Answer {
    /// `numbers` has one for each launch.
    pub fn of_launches(
        deployment: &Deployment,
        numbers: Vec<usize>,
        slider: Option<Slider>,
    ) -> Result<Self> {
        let edited = slider.as_ref().and_then(|slider| slider.command.as_ref());
        let command = edited.map(|command| fence("sh", command));
        let launches = deployment.launches.iter().zip(numbers);
        let view = View::Launches {
            headline: deployment.first.headline(),
            launches: launches
                .map(|(sized, number)| launch(&sized.fit, number))
                .collect(),
            slider,
        };
        let mut answer = Self::new(deployment, &deployment.text(Style::default()), view)?;
        answer.markdown.extend(command);
        Ok(answer)
    }

    pub fn of_formats(table: &FormatTable) -> Result<Self> {
        let formats = table
            .formats
            .iter()
            .map(|format| [format.engine.to_string(), format.weights_bytes.to_string()]);
        let view = View::Formats {
            subject: format!("{} on {}", table.model.described(), table.machine),
            formats: formats.collect(),
            weights: table
                .setup
                .as_ref()
                .map(|setup| setup.weights_bytes.to_string()),
        };
        Self::new(table, &table.text(Style::default()), view)
    }

    pub fn of_choices(choices: &Choices) -> Result<Self> {
        let weights = choices
            .models
            .iter()
            .map(|choice| choice.setup.weights_bytes.to_string());
        let view = View::Choices {
            weights: weights.collect(),
        };
        Self::new(choices, &choices.text(Style::default()), view)
    }

    pub fn of_needs(needs: &Needs) -> Result<Self> {
        let weights = needs
            .setups
            .iter()
            .map(|need| need.setup.weights_bytes.to_string());
        let view = View::Needs {
            subject: needs.model.described(),
            weights: weights.collect(),
        };
        Self::new(needs, &needs.text(Style::default()), view)
    }

    fn new(document: &impl Serialize, text: &str, view: View) -> Result<Self> {
        Ok(Self {
            json: printed(document)?,
            markdown: fence("text", text.trim_end()).trim_start().to_owned(),
            view,
        })
    }
}

fn launch(fit: &Fit, number: usize) -> Launch {
    Launch {
        number,
        headline: fit.headline(),
        subject: fit.subject(),
        accounts: fit
            .accounts(false)
            .into_iter()
            .map(|(title, device)| account(fit, title, device))
            .collect(),
        capacity: fit.capacity(),
        rewrite_titles: (0..fit.rewrites.len())
            .map(|index| fit.rewrite_title(index))
            .collect(),
        advice_title: fit.advice_title(),
        assumptions: fit.unsaid(),
    }
}

fn account(fit: &Fit, title: String, device: &Device) -> Account {
    // A server fills its share with cache whatever the context, so what the context moves is one request's part.
    let is_pool = !fit.engine.name.is_ggml()
        && device.kind == fit.devices[0].kind
        && fit.request.bytes != device.kv_bytes;
    let parts = device
        .segments()
        .into_iter()
        .flat_map(|segment| match segment.label {
            "KV cache" if is_pool && fit.request.bytes > Bytes::ZERO => {
                let request = fit.request.bytes;
                let range = segment.range.map(|range| range.map(|pool| pool - request));
                vec![
                    Segment {
                        label: "KV cache for one request",
                        bytes: request,
                        range: None,
                    },
                    Segment {
                        label: "KV cache for more",
                        bytes: segment.bytes - request,
                        range,
                    },
                ]
            }
            _ => vec![segment],
        });
    let parts = parts.filter(|segment| segment.bytes > Bytes::ZERO);
    Account {
        title,
        size: device.bar_size(),
        limit: device
            .budget_bytes
            .map(|budget| part(&device.limit, budget, None)),
        parts: parts
            .map(|segment| part(segment.label, segment.bytes, segment.range))
            .collect(),
    }
}

fn part(label: &str, bytes: Bytes, range: Option<[Bytes; 2]>) -> Part {
    let range = range.map(|[low, high]| format!("{low} to {high}"));
    Part {
        label: label.to_owned(),
        bytes,
        size: bytes.to_string(),
        range,
    }
}

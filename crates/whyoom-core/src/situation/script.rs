//! The statements of a user's own transformers program that decide its memory.

use crate::launch::Statement;

/// A line that sets a batch size is no longer than this.
const LONGEST_LINE: usize = 256;

#[derive(Default)]
pub struct Script {
    /// `model = AutoModelForCausalLM.from_pretrained(…)`
    pub loading: Option<Statement>,
    /// `TrainingArguments(…)`, or TRL's kinds of it.
    pub training: Option<Statement>,
    /// `torch.cuda.set_per_process_memory_fraction(…)`
    pub cap: Option<Statement>,
    pub batch: Option<BatchSize>,
}

/// An assignment that holds `batch_size = N`, as a variable or as a keyword.
pub struct BatchSize {
    pub size: u64,
    before: String,
    after: String,
}

impl Script {
    pub(super) fn find(text: &str) -> Self {
        // Only the last statement of a kind can be taken for the one that ran.
        let last = |name| Statement::calling(text, name).next();
        Self {
            loading: Statement::calling(text, ".from_pretrained").find(loads_a_language_model),
            training: ["TrainingArguments", "SFTConfig", "DPOConfig"]
                .into_iter()
                .find_map(last),
            cap: last("cuda.set_per_process_memory_fraction"),
            batch: text.lines().rev().find_map(BatchSize::in_line),
        }
    }
}

/// Tokenizers, configs, adapters and diffusers' pipelines have a function of the same name, with other keywords.
fn loads_a_language_model(statement: &Statement) -> bool {
    let class = statement.function.rsplit('.').nth(1).unwrap_or_default();
    let is_a_model = class.starts_with("AutoModel")
        || class.ends_with("ForCausalLM") && !class.contains("Peft") && !class.contains("GPTQ")
        || class.ends_with("ForConditionalGeneration");
    is_a_model && statement.target.is_some()
}

impl BatchSize {
    fn in_line(line: &str) -> Option<Self> {
        if line.len() > LONGEST_LINE {
            return None;
        }
        let line = line.trim();
        let (target, _) = line.split_once(" = ")?;
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let at = line.to_ascii_lowercase().find("batch_size")?;
        let value = line[at + "batch_size".len()..]
            .trim_start()
            .strip_prefix('=')?
            .trim_start();
        let after = value.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_whole = line.matches('(').count() == line.matches(')').count();
        if !target.chars().all(is_name) || line[..at].ends_with(is_name) || !is_whole {
            return None;
        }
        Some(Self {
            size: value[..value.len() - after.len()].parse().ok()?,
            before: line[..line.len() - value.len()].to_owned(),
            after: after.to_owned(),
        })
    }

    /// The line with another size.
    pub fn with(&self, size: u64) -> String {
        format!("{}{size}{}", self.before, self.after)
    }
}

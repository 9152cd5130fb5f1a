//! The shapes of popular models, found by name.
//!
//! Both tables are sorted text and are searched where they lie, so the catalogue costs nothing at start-up.

use std::collections::{BTreeMap, BTreeSet};

use super::name::{Name, size};
use super::{Model, Origin, Quant};
use crate::engine::Engine;

/// One serialised `Model` on each line, in the order of their ids.
const ROWS: &str = include_str!("catalogue.jsonl");
/// A key, a name that has it and, where that is not a row's own id, the id of the row with its shape.
const NAMES: &str = include_str!("catalogue-names.tsv");

/// Words that make a name a relative of the model that it mentions, with another shape.
const RELATIVES: &str = "eagle draft dflash dspark assistant speculator medusa lora adapter mmproj pruned \
    minitron nemotron vision vl omni audio llava moe tiny embedding reranker";

/// Words that may follow a name with no size in it. Any other may name another model, as in `phi-4-mini`.
const EDITIONS: &str =
    "preview exp thinking reasoning terminus mtp abliterated uncensored heretic prism kv mixed";

/// No key is made of more words than this.
const LONGEST_KEY: usize = 16;

fn is_one_of(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// The lines of a sorted table from the first that is not before `start`.
fn from_line(table: &'static str, start: &str) -> std::str::Lines<'static> {
    let bytes = table.as_bytes();
    let (mut low, mut high) = (0, bytes.len());
    while low < high {
        let middle = low + (high - low) / 2;
        let line = memchr::memrchr(b'\n', &bytes[low..middle]).map_or(low, |end| low + end + 1);
        if bytes[line..] < *start.as_bytes() {
            low = memchr::memchr(b'\n', &bytes[line..]).map_or(bytes.len(), |end| line + end + 1);
        } else {
            high = line;
        }
    }
    table[low..].lines()
}

fn row(id: &str) -> Option<Model> {
    let start = format!("{{\"id\":\"{id}\"");
    let line = from_line(ROWS, &start)
        .next()
        .filter(|line| line.starts_with(&start))?;
    serde_json::from_str(line).ok()
}

/// Words run together, so that `Qwen3.5`, `qwen35` and `Qwen-3_5` are alike. A size stands apart.
fn extend_key(key: &mut String, word: &str) {
    if size(word).is_some() {
        key.push('-');
        key.push_str(word);
    } else {
        key.extend(word.chars().filter(|letter| *letter != '.'));
    }
}

fn key(words: &[String]) -> String {
    let mut key = String::new();
    words.iter().for_each(|word| extend_key(&mut key, word));
    key
}

fn is_number(word: &str) -> bool {
    word.chars()
        .all(|letter| letter.is_ascii_digit() || letter == '.')
}

fn is_date(word: &str) -> bool {
    word.len() == 4 && is_number(word)
}

/// A name in the catalogue that some of the wanted words spell.
struct Candidate {
    name: &'static str,
    row: &'static str,
    /// The wanted words before and after those.
    others: Vec<String>,
    /// The first size among those.
    size: Option<u64>,
    key_length: usize,
}

fn candidates(words: &[String]) -> Vec<Candidate> {
    let mut found = Vec::new();
    for start in 0..words.len() {
        let mut key = String::new();
        for end in start..words.len().min(start + LONGEST_KEY) {
            extend_key(&mut key, &words[end]);
            let mut lines = from_line(NAMES, &key).peekable();
            if lines.peek().is_none_or(|line| !line.starts_with(&key)) {
                break;
            }
            for names in lines.map_while(|line| line.strip_prefix(&key)?.strip_prefix('\t')) {
                let (name, row) = names.split_once('\t').unwrap_or((names, names));
                found.push(Candidate {
                    name,
                    row,
                    others: [&words[..start], &words[end + 1..]].concat(),
                    size: words[start..=end].iter().find_map(|word| size(word)),
                    key_length: key.len(),
                });
            }
        }
    }
    found
}

impl Candidate {
    /// Its model, if the wanted name is that model's or a fine-tune's.
    fn model(&self, wanted: &[String]) -> Option<Model> {
        let mut others = self.others.clone();
        let pruning = others.iter().position(|word| word == "reap");
        let pruning: Vec<String> = pruning.map_or(Vec::new(), |at| others.drain(at..).collect());
        let stated = others.iter().find_map(|word| size(word));
        let same = match self.size {
            Some(own) => {
                wanted.iter().find_map(|word| size(word)) == Some(own)
                    && !others.iter().any(|word| is_one_of(RELATIVES, word))
            }
            None => are_editions(&others, wanted.iter().any(|word| is_date(word))),
        };
        if !same {
            return None;
        }
        let model = row(self.row)?;
        if !pruning.is_empty() {
            return pruned(model, &pruning);
        }
        let agrees = |size: u64| (0.85..1.15).contains(&(size as f64 / model.parameters() as f64));
        (self.size.is_some() || stated.is_none_or(agrees)).then_some(model)
    }
}

/// Whether the words are only dates, sizes, editions and revisions, as in `0528-v2`. With no date, `v2` may be
/// another model.
fn are_editions(words: &[String], dated: bool) -> bool {
    let is_edition = |(at, word): (usize, &String)| {
        let revision = word == "v" || (at > 0 && words[at - 1] == "v" && is_number(word));
        is_date(word)
            || size(word).is_some()
            || word == "a"
            || is_one_of(EDITIONS, word)
            || (revision && dated)
    };
    words.iter().enumerate().all(is_edition)
}

/// REAP removes whole experts. Its name gives the parameters that are left, or the percentage removed.
fn pruned(mut model: Model, words: &[String]) -> Option<Model> {
    let parts = model.parts();
    let in_experts = parts
        .iter()
        .filter(|part| part.role == super::Role::Experts);
    let in_experts = super::total(in_experts.map(|part| part.parameters)) as f64;
    let removed = match words.iter().find_map(|word| size(word)) {
        Some(left) => (model.parameters() as f64 - left as f64) / in_experts,
        None => words.get(1)?.parse::<f64>().ok()? / 100.0,
    };
    if !(0.05..0.9).contains(&removed) || in_experts == 0.0 {
        return None;
    }
    for experts in model
        .shape
        .layers
        .0
        .iter_mut()
        .filter_map(|layer| layer.experts.as_mut())
    {
        experts.count = (experts.count as f64 * (1.0 - removed)).ceil() as u64;
    }
    Some(model)
}

/// The row that best answers to `words`, and the catalogue's name that led to it.
fn best(name: &str, wanted: &Name, words: &[String]) -> Option<(Model, &'static str)> {
    // `deepseek-r1` is an 8B to Ollama, and `DeepSeek-R1` a 671B on the hub.
    let is_tag =
        name.ends_with(":latest") || !name.contains(|c: char| c == '/' || c.is_ascii_uppercase());
    let mut candidates = candidates(words);
    candidates.retain(|candidate| is_tag || !candidate.name.ends_with(":latest"));
    let longest = candidates
        .iter()
        .map(|candidate| candidate.key_length)
        .max()?;
    candidates.retain(|candidate| candidate.key_length == longest);
    let rank = |candidate: &Candidate| {
        let own = Name::new(candidate.name);
        let format = Name::new(candidate.row).quant;
        (
            candidate.name.eq_ignore_ascii_case(name),
            key(&own.words).len() == longest,
            format
                .as_ref()
                .zip(wanted.quant.as_ref())
                .is_some_and(|(own, wanted)| own.name == wanted.name),
            format.is_none(),
            candidate.name.contains(':') == is_tag,
            own.tuned == wanted.tuned,
        )
    };
    candidates.sort_by_cached_key(|candidate| std::cmp::Reverse(rank(candidate)));
    let found = |candidate: &Candidate| Some((candidate.model(words)?, candidate.name));
    candidates.iter().find_map(found)
}

/// The model in the format that `name` gives, and the catalogue's name that led to it.
fn look_up(name: &str) -> Option<(Model, &'static str)> {
    let name = name.trim();
    let wanted = Name::new(name);
    // A file named `mtp-…` holds only the head that drafts tokens.
    if wanted.unsized_format || wanted.words.first().is_some_and(|word| word == "mtp") {
        return None;
    }
    // A file may shorten the name that its folder gives in full.
    let by_folder = || {
        let is_relative = wanted.words.iter().any(|word| is_one_of(RELATIVES, word));
        let is_sized = wanted.words.iter().any(|word| size(word).is_some());
        if is_relative || is_sized || !name.ends_with(".gguf") {
            return None;
        }
        Name::folders(name)
            .iter()
            .find_map(|words| best(name, &wanted, words))
    };
    let (mut model, known) = best(name, &wanted, &wanted.words).or_else(by_folder)?;
    let own = Name::new(&model.id).quant;
    let native = model.quant.as_ref().map(|quant| &quant.name);
    let as_published = match &wanted.quant {
        Some(quant) => {
            own.as_ref().is_some_and(|own| own.name == quant.name)
                || (native == Some(&quant.name) && !quant.gguf)
        }
        None => own.is_none() && !wanted.unquantised,
    };
    if !as_published {
        // A model that was trained in MXFP4 has one GGUF. Ollama's keeps the other weights in 16 bits.
        let is_mxfp4 = model
            .quant
            .as_ref()
            .is_some_and(|native| native.name == "MXFP4");
        let only = if name.contains('/') {
            "mxfp4.gguf"
        } else {
            "f16.gguf"
        };
        let quant = if wanted.format_assumed && is_mxfp4 {
            Quant::from_name(only)
        } else {
            wanted.quant
        };
        model = model.requantised(quant);
    }
    model.id = name.to_owned();
    Some((model, known))
}

impl Model {
    /// The catalogue's model for a name as this engine reads it, with the assumption that this is, and why it was made.
    pub fn assumed(
        name: &str,
        engine: Option<Engine>,
        why: Option<&str>,
    ) -> Option<(Self, String)> {
        let untagged = engine == Some(Engine::Ollama) && !name.contains(':');
        let tag = if untagged { ":latest" } else { "" };
        let (model, known) = look_up(&format!("{name}{tag}"))?;
        let whose = if known.eq_ignore_ascii_case(&model.id) {
            "the catalogue's, found by its name".to_owned()
        } else {
            format!("the catalogue's for {known}, which its name points to")
        };
        let why = why.map_or(String::new(), |why| format!(": {why}"));
        let caveat = match model.origin {
            Origin::Config => "",
            Origin::Dimensions => {
                " That shape was put together from published dimensions, not read from a config."
            }
            Origin::Unchecked => " That shape has not been checked against the model's config.",
        };
        Some((model, format!("The model's shape is {whose}{why}.{caveat}")))
    }

    /// The smaller models under the same name in Ollama's library, largest first: `qwen3:4b` for `qwen3:8b`.
    pub fn smaller_tags(&self) -> Vec<Self> {
        let Some((family, _)) = self.id.split_once(':') else {
            return Vec::new();
        };
        let is_sibling = |name: &&str| {
            name.split_once(':')
                .is_some_and(|(own, tag)| own == family && tag != "latest")
        };
        let names = NAMES.lines().filter_map(|line| line.split('\t').nth(1));
        let mut smaller: Vec<Self> = names
            .filter(is_sibling)
            .filter_map(Self::from_name)
            .filter(|model| model.parameters() < self.parameters())
            .collect();
        smaller.sort_by_key(|model| std::cmp::Reverse(model.parameters()));
        smaller
    }

    /// Whether these letters start the name of a model in the catalogue, as `llama` and `qwen` do.
    pub fn is_family(letters: &str) -> bool {
        /// Keys run their words together, so a word this long that starts one is a name of its own.
        const DISTINCT: usize = 6;
        let letters = letters.to_ascii_lowercase();
        let is_ordinary =
            letters.len() < 2 || is_one_of("step seed all command ring my the", &letters);
        let rest = from_line(NAMES, &letters)
            .next()
            .and_then(|line| line.strip_prefix(&letters));
        !is_ordinary
            && rest.is_some_and(|rest| {
                letters.len() >= DISTINCT || !rest.starts_with(char::is_alphabetic)
            })
    }

    /// Why a model that is neither at hand nor in the catalogue cannot be sized.
    pub fn not_found(name: &str) -> String {
        let lack = if Name::new(name).unsized_format {
            "is not at hand, and its name does not say how many bits its weights have"
        } else {
            "is not at hand or in the catalogue"
        };
        format!("{name} {lack}; give its config or GGUF with --model")
    }

    /// The catalogue's model for a hub name, a path, an Ollama tag or a GGUF's name, in the format that it names.
    pub fn from_name(name: &str) -> Option<Self> {
        look_up(name).map(|(model, _)| model)
    }
}

/// Both tables, in the form that a maintainer changes.
pub struct Catalogue {
    rows: BTreeMap<String, Model>,
    /// Fine-tunes and Ollama's tags, each with the id of its row.
    aliases: BTreeMap<String, String>,
}

impl Catalogue {
    pub fn read(rows: &str, names: &str) -> serde_json::Result<Self> {
        let row = |line| serde_json::from_str(line).map(|model: Model| (model.id.clone(), model));
        let alias = |line: &str| {
            let (name, row) = line.split_once('\t')?.1.split_once('\t')?;
            Some((name.to_owned(), row.to_owned()))
        };
        Ok(Self {
            rows: rows.lines().map(row).collect::<Result<_, _>>()?,
            aliases: names.lines().filter_map(alias).collect(),
        })
    }

    pub fn ids(&self) -> Vec<String> {
        self.rows.keys().cloned().collect()
    }

    pub fn insert<'a>(&mut self, model: Model, aliases: impl Iterator<Item = &'a str>) {
        self.aliases.remove(&model.id);
        self.aliases
            .extend(aliases.map(|alias| (alias.to_owned(), model.id.clone())));
        self.rows.insert(model.id.clone(), model);
    }

    /// The text of the rows and of the names.
    pub fn write(&self) -> serde_json::Result<[String; 2]> {
        let rows = self
            .rows
            .values()
            .map(|row| Ok(serde_json::to_string(row)? + "\n"));
        let rows: BTreeSet<String> = rows.collect::<serde_json::Result<_>>()?;
        let own = self.rows.keys().map(|id| (id, id.clone()));
        let others = self
            .aliases
            .iter()
            .map(|(name, row)| (name, format!("{name}\t{row}")));
        let mut names = BTreeSet::new();
        for (name, entry) in own.chain(others) {
            names.extend(keys(name).map(|key| format!("{key}\t{entry}\n")));
        }
        Ok([rows, names].map(String::from_iter))
    }
}

/// A name's key, and the shorter one that people use: without the date, or what follows the size of a mixture.
fn keys(name: &str) -> [String; 2] {
    let words = Name::new(name).words;
    let mut short = words.clone();
    short.retain(|word| !is_date(word));
    let active = |pair: &[String]| size(&pair[0]).is_some() && pair[1] == "a";
    if let Some(at) = short
        .windows(2)
        .position(active)
        .filter(|at| at + 3 == short.len())
    {
        short.truncate(at + 1);
    }
    [key(&words), key(&short)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn billions(name: &str) -> Option<u64> {
        Model::from_name(name).map(|model| (model.parameters() as f64 / 1e9).round() as u64)
    }

    #[test]
    fn the_tables_are_as_the_command_writes_them() {
        let written = Catalogue::read(ROWS, NAMES).unwrap().write().unwrap();
        assert!(
            written == [ROWS, NAMES],
            "run `whyoom rebuild-catalogue --names-only`"
        );
    }

    #[test]
    fn every_row_is_found_by_each_of_its_names() {
        let catalogue = Catalogue::read(ROWS, NAMES).unwrap();
        assert!(catalogue.rows.len() >= 400);
        let own = catalogue.rows.keys().map(|id| (id, id));
        let lost: Vec<_> = own
            .chain(&catalogue.aliases)
            .filter(|(name, id)| {
                Model::from_name(name).is_none_or(|found| found.shape != catalogue.rows[*id].shape)
            })
            .collect();
        assert_eq!(lost, []);
    }

    #[test]
    fn a_tag_and_a_hub_name_that_look_alike_are_told_apart() {
        assert_eq!(billions("deepseek-r1:latest"), Some(8));
        assert_eq!(billions("unsloth/DeepSeek-R1-GGUF:Q2_K"), Some(671));
        assert_eq!(billions("someone/Mistral"), None);
    }

    #[test]
    fn names_are_found_as_people_shorten_and_spell_them() {
        for (name, expected) in [
            ("llama-7b", 7),
            ("Llama 3.1 8B", 8),
            ("llama3_1_70b", 71),
            ("qwen35-9b-base", 9),
            ("Qwen1.5-7B-Chat", 8),
            ("chatglm2-6b", 6),
            ("InternVL2-8B", 8),
            ("MiniCPM-V-2_6", 8),
            ("deepseek-v2.5", 236),
            ("llama4:scout", 108),
            ("Mistral Small 3.2 24B", 24),
            ("Mistral-Nemo-12B", 12),
            ("Laguna-XS-2.1-Q4_K_S.gguf", 33),
            ("Laguna-S-2.1-IQ4_XS.gguf", 118),
            ("someone/DeepSeek-V3-0324-FP4-v2", 671),
            ("/models/Qwen3-30B-A3B-GGUF/q3moe.Q4_K_M.gguf", 31),
        ] {
            assert_eq!(billions(name), Some(expected), "{name}");
        }
    }

    #[test]
    fn pruned_experts_are_not_counted() {
        assert_eq!(billions("someone/GLM-4.5-Air-REAP-60B-A12B"), Some(60));
        assert_eq!(billions("Qwen3-30B-A3B-reap25"), Some(23));
        assert_eq!(billions("Qwen3-30B-A3B-REAP"), None);
    }

    #[test]
    fn a_format_that_cannot_be_sized_is_not_taken_for_16_bits() {
        assert_eq!(billions("someone/Qwen3-32B-exl3"), None);
        let bits = |name| {
            Model::from_name(name)
                .unwrap()
                .quant
                .map(|quant| quant.experts)
        };
        assert_eq!(bits("someone/Qwen3-32B-exl3-4.5bpw"), Some(4.5));
        assert_eq!(bits("deepseek-ai/DeepSeek-R1"), Some(8.0));
        assert_eq!(bits("someone/DeepSeek-R1-BF16"), None);
    }

    #[test]
    fn a_shape_that_is_not_from_a_config_says_so() {
        let said = |name| Model::assumed(name, None, None).unwrap().1;
        assert!(said("google/gemma-4-12B-it").contains("published dimensions"));
        assert!(said("Qwen/Qwen3-8B").ends_with("found by its name."));
    }
}

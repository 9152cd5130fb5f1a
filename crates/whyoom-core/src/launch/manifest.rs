//! A service of a compose file, or a container of a Kubernetes manifest, whole or pasted in part.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::container::{Container, ContainerSites, Gpus, device_ids};
use super::find::MOST_READS;
use super::flags::Dialect;
use super::reader::Reader;
use super::source::{Layout, Manifest};
use super::variables::{Scope, Variable};
use super::words::{Gap, Span, Word, Words, unquoted};
use super::workloads::{Form, Workload, Workloads};
use super::yaml::{Flaw, Kind, Node, mappings};
use super::{ConfigMaps, Launch, Lexicon, Owner, Placement, Settings, Surroundings, environment};
use crate::bytes::Bytes;
use crate::text::indent;

const LONGEST_BLOCK: usize = 64 << 10;
const LONGEST_MANIFEST: usize = 16 << 20;

/// Keys at the start of a line that show a file to be whole, so that what stands around a container can be read.
const ROOT_KEYS: [&str; 4] = ["services:", "apiVersion:", "kind:", "servingEngineSpec:"];
const MOST_FILES: usize = 64;

pub fn find(lexicon: &Lexicon, text: &str, surroundings: &Surroundings) -> Vec<Launch> {
    let blocks: BTreeMap<usize, Span> = blocks(text).take(MOST_READS).collect();
    let reading = Reading {
        lexicon,
        text,
        surroundings,
        dotenv: LazyCell::new(Box::new(|| {
            surroundings.env_file(".env").unwrap_or_default()
        })),
    };
    let mut launches = Vec::new();
    let mut read = BTreeSet::new();
    for file in whole_files(text, &blocks) {
        let mappings = mappings(text, file.clone()).unwrap_or_default();
        let Workloads { all, config_maps } = Workloads::of(&mappings);
        for workload in all.iter().take(MOST_READS) {
            let node = &workload.node;
            let own_key = image_key(node).filter(|key| node.span.contains(key));
            let key = own_key
                .or(node.entries().first().map(|(key, _)| key.span.start))
                .unwrap_or(node.span.start);
            let block = blocks
                .get(&key)
                .cloned()
                .unwrap_or_else(|| lines_of(text, node));
            // An anchor that services merge is no launch itself.
            read.extend(image_key(node));
            launches.extend(reading.service(workload, &config_maps, key, block));
        }
        // A container outside any object that we know may still use the file's anchors.
        for node in &mappings {
            let Some((key, block)) = image_key(node).and_then(|key| blocks.get_key_value(&key))
            else {
                continue;
            };
            if read.insert(*key) {
                launches.extend(reading.part(node, *key, block));
            }
        }
    }
    for (key, block) in blocks.iter().filter(|(key, _)| !read.contains(key)) {
        let mappings = mappings(text, block.clone()).unwrap_or_default();
        let node = mappings.iter().find(|node| image_key(node) == Some(*key));
        launches.extend(node.and_then(|node| reading.part(node, *key, block)));
    }
    launches.sort_by_key(|launch| launch.span.start);
    launches
}

/// The files of the text that have a root key, or a container that needs an anchor.
fn whole_files(text: &str, blocks: &BTreeMap<usize, Span>) -> Vec<Span> {
    let is_root = |at: &usize| *at == 0 || text.as_bytes()[at - 1] == b'\n';
    let roots = ROOT_KEYS.iter().flat_map(|key| {
        memchr::memmem::find_iter(text.as_bytes(), key)
            .filter(is_root)
            .take(MOST_READS)
    });
    let aliased = blocks
        .iter()
        .filter(|(_, block)| text[(*block).clone()].contains('*'))
        .map(|(key, _)| *key);
    let mut files: Vec<Span> = Vec::new();
    for at in roots.chain(aliased) {
        if files.len() < MOST_FILES && !files.iter().any(|file| file.contains(&at)) {
            files.push(file_around(text, at));
        }
    }
    files.retain(|file| file.len() <= LONGEST_MANIFEST);
    files
}

fn image_key(node: &Node) -> Option<usize> {
    let (key, _) = node
        .entries()
        .iter()
        .find(|(key, _)| key.text() == Some("image"))?;
    Some(key.span.start)
}

/// The whole lines of a mapping, with the name or the dash before it.
fn lines_of(text: &str, node: &Node) -> Span {
    let line = line_start(text, node.span.start);
    let column = node.span.start - line;
    if text[node.span.start..].starts_with('{') {
        return line..node.span.end;
    }
    block(text, 0, line, column)
}

/// The lines between the Markdown fences around `at`; without fences, the whole text.
fn file_around(text: &str, at: usize) -> Span {
    let (before, after) = text.split_at(at);
    let fence = before
        .rfind("\n```")
        .map(|newline| newline + 1)
        .or(before.starts_with("```").then_some(0));
    let start = fence.map_or(0, |fence| {
        before[fence..].find('\n').map_or(at, |end| fence + end + 1)
    });
    start..after.find("\n```").map_or(text.len(), |end| at + end + 1)
}

/// Why a text that looks like a manifest is not valid YAML, if it is not.
pub fn flaw(text: &str) -> Option<Flaw> {
    let is_key = |at: &usize| {
        let before = text[..*at].trim_end_matches([' ', '\t', '-']);
        before.is_empty() || before.ends_with('\n')
    };
    let key = memchr::memmem::find_iter(text.as_bytes(), "image:").find(is_key)?;
    mappings(text, file_around(text, key)).err()
}

impl Launch {
    /// Takes the settings of the YAML file that the command names. The command's own win.
    pub(crate) fn take_options_in(&mut self, dialect: &Dialect, yaml: &str) -> Result<(), String> {
        let mut options = Settings::default();
        let root = mappings(yaml, 0..yaml.len())
            .map_err(|flaw| flaw.describe(yaml))?
            .pop();
        for (key, value) in root.iter().flat_map(|root| root.entries()) {
            let key = key.text().unwrap_or_default();
            let inner = value.entries().iter().take(64).map(|(inner, value)| {
                (format!("{key}.{}", inner.text().unwrap_or_default()), value)
            });
            for (key, value) in inner.chain([(key.to_owned(), value)]) {
                // Of a list of sizes, the last is the largest.
                value
                    .items()
                    .last()
                    .map_or(value.text(), |last| last.text())
                    .and_then(|value| dialect.read(&mut options, &key, value));
            }
        }
        self.settings.fill_from(&options);
        self.settings.options_file = None;
        Ok(())
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Each `image:` key, and the lines of the mapping that holds it.
fn blocks(text: &str) -> impl Iterator<Item = (usize, Span)> {
    let mut floor = 0;
    memchr::memmem::find_iter(text.as_bytes(), "image: ").filter_map(move |key| {
        let before = text[..key].trim_end_matches(' ');
        let before = before
            .strip_suffix('-')
            .unwrap_or(before)
            .trim_end_matches(' ');
        if key < floor || !(before.is_empty() || before.ends_with('\n')) {
            return None;
        }
        let block = block(text, floor, before.len(), key - before.len());
        floor = block.end;
        Some((key, block))
    })
}

fn block(text: &str, floor: usize, line: usize, column: usize) -> Span {
    let is_aside = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut start = line;
    // Up to and with the first line that stands further left: the service's name, or the item's dash.
    while start > floor.max(line.saturating_sub(LONGEST_BLOCK))
        && (indent(&text[start..]) >= column || text[start..].lines().next().is_some_and(is_aside))
    {
        start = line_start(text, start - 1).max(floor);
    }
    let (mut at, mut end) = (line, line);
    for next in text[line..text.floor_char_boundary(line + LONGEST_BLOCK)].split_inclusive('\n') {
        if at > line && !is_aside(next) && indent(next) < column {
            break;
        }
        end = if is_aside(next) {
            end
        } else {
            at + next.trim_end().len()
        };
        at += next.len();
    }
    start..end.max(start)
}

struct Reading<'a> {
    lexicon: &'a Lexicon,
    text: &'a str,
    surroundings: &'a Surroundings<'a>,
    /// The variables of the `.env` beside a compose file.
    dotenv: LazyCell<Vec<Variable>, Box<dyn FnOnce() -> Vec<Variable> + 'a>>,
}

impl Reading<'_> {
    /// A container that was pasted without the rest of its file.
    fn part(&self, node: &Rc<Node>, key: usize, block: &Span) -> Option<Launch> {
        let kubernetes = self.text[block.clone()].trim_start().starts_with('-')
            || ["args", "env", "resources"]
                .iter()
                .any(|key| node.get(key).is_some());
        let owner = if kubernetes {
            Owner::Kubernetes
        } else {
            Owner::Compose
        };
        let workload = Workload::new(
            node,
            Form::Container,
            Placement {
                owner,
                ..Placement::default()
            },
        );
        self.service(&workload, &ConfigMaps::default(), key, block.clone())
    }

    fn service(
        &self,
        workload: &Workload,
        own_maps: &ConfigMaps,
        key: usize,
        block: Span,
    ) -> Option<Launch> {
        let (text, node) = (self.text, &workload.node);
        let kubernetes = workload.placement.owner == Owner::Kubernetes;
        let outer = Scope::of(if kubernetes { &[][..] } else { &self.dotenv });
        let environment = node.get("environment").or_else(|| node.get("env"));
        let maps = [Some(own_maps), self.surroundings.config_maps];
        let config_map = |name: &str| maps.iter().flatten().find_map(|maps| maps.get(name));
        let (mut variables, missing) =
            environment::imported(node, self.surroundings, &outer, &config_map);
        variables.extend(
            workload
                .nodes
                .map(|size| Variable::outside("LWS_GROUP_SIZE", &size.to_string())),
        );
        variables.extend(
            environment
                .into_iter()
                .flat_map(|own| environment::variables(text, own, &outer, &config_map)),
        );
        // Compose fills in a command from `.env`, and leaves only `$$NAME` to the container.
        let inner = if kubernetes || text[block.clone()].contains("$$") {
            &variables[..]
        } else {
            &[]
        };
        let scope = Scope::of(outer.iter().map(|(variable, _)| variable).chain(inner));
        let mut reader = Reader::new(self.lexicon, text, &scope);
        let mut sites = ContainerSites {
            insert_at: key,
            ..ContainerSites::default()
        };
        let mut container = limits(text, node, &outer, &mut sites);
        container.image = scope.expand(node.said("image").unwrap_or_default());
        let visible = variables
            .iter()
            .rfind(|variable| variable.name == "NVIDIA_VISIBLE_DEVICES");
        container.device_ids = container.device_ids.or_else(|| device_ids(&visible?.value));
        if kubernetes {
            shared_memory(text, node, &block, &mut container);
        }
        (
            reader.source.variables,
            reader.source.container,
            reader.launch.span,
        ) = (variables, Some(sites), block.clone());
        let parts: Vec<&Node> = ["entrypoint", "command", "args"]
            .iter()
            .filter_map(|key| node.get(key))
            .collect();
        let found = match workload.form {
            Form::Container => reader.inside(
                container.clone(),
                &mut Words::listed(text, listed_words(text, &parts)),
            ),
            Form::Predictor | Form::ChartModel => reader.chart(workload, container.clone()),
        };
        if found.is_none() {
            return self.hidden_launch(workload, container, block);
        }
        let margin = margin(text, key);
        let is_flow = text[node.span.start..].starts_with('{');
        let new_variable =
            new_variable(text, environment, key, &margin, kubernetes).filter(|_| !is_flow);
        let margin = if is_flow { ", ".to_owned() } else { margin };
        reader.source.manifest = Some(Manifest {
            kubernetes,
            margin,
            new_variable,
        });
        let listed = node
            .get("vllmConfig extraArgs")
            .into_iter()
            .chain(parts)
            .collect::<Vec<_>>();
        reader.source.layout = layout(text, &listed, &reader);
        reader.source.repairs.clear();
        reader.launch.span = block;
        let mut launch = reader.finish()?;
        // A file that is not there matters only to an engine that takes its settings from variables.
        if launch.program.dialect.reads_settings_from_variables() {
            launch.unread.extend(missing);
        }
        Some(placed(launch, workload))
    }

    /// An engine's image with a GPU, which starts a script that we cannot see.
    fn hidden_launch(
        &self,
        workload: &Workload,
        container: Container,
        block: Span,
    ) -> Option<Launch> {
        let (name, tag) = container.name_and_tag();
        let (_, image) = self.lexicon.image(name, tag)?;
        if workload.is_worker || workload.placement.name.is_none() || container.gpus.is_none() {
            return None;
        }
        let launch = Launch {
            container: Some(container),
            span: block,
            ..Launch::of(image.entry?)
        };
        Some(placed(launch, workload))
    }
}

/// The launch, with what its object says of it.
fn placed(mut launch: Launch, workload: &Workload) -> Launch {
    let storage = workload
        .storage
        .as_deref()
        .or(launch.env_var("STORAGE_URI"));
    let storage = storage.map(|uri| uri.trim_start_matches("hf://").to_owned());
    let settings = &mut launch.settings;
    if settings
        .model
        .as_ref()
        .is_none_or(|model| model.starts_with("/mnt/models"))
    {
        settings.model = storage.or(settings.model.take());
    }
    settings.nodes = settings.nodes.or(workload.nodes);
    settings.tensor_parallel = settings.tensor_parallel.or(workload.tensor_parallel);
    Launch {
        placement: workload.placement.clone(),
        ..launch
    }
}

/// A new line that starts in the column of `at`.
pub(super) fn margin(text: &str, at: usize) -> String {
    format!("\n{}", " ".repeat(at - line_start(text, at)))
}

pub(super) fn word(text: &str, span: Span) -> Word {
    Word {
        text: text.to_owned(),
        gap: Gap::Space,
        gap_start: span.start,
        span,
    }
}

pub(super) fn listed_words(text: &str, parts: &[&Node]) -> Vec<Word> {
    let mut all: Vec<Word> = Vec::new();
    for part in parts {
        let is_script = all
            .last()
            .is_some_and(|last| matches!(last.text.as_str(), "-c" | "-lc" | "-ec"))
            && all.len() <= 3;
        match &part.kind {
            Kind::Scalar(value) if is_script => all.push(word(value, part.span.clone())),
            Kind::Scalar(..) => {
                let split = Words::new(text, unquoted(text, part.span.clone()));
                all.extend(split.map(|word| Word {
                    gap: word.gap.min(Gap::Continued),
                    ..word
                }));
            }
            _ => all.extend(
                part.items()
                    .iter()
                    .filter_map(|item| Some(word(item.text()?, item.span.clone()))),
            ),
        }
    }
    all
}

/// If the last argument is an item of a list, new ones are too.
fn layout(text: &str, parts: &[&Node], reader: &Reader) -> Layout {
    let end = reader.source.arguments_end;
    let mut items = parts.iter().flat_map(|part| part.items());
    let Some(last) =
        items.find(|item| item.span.end == end && item.span.start == reader.taken_from)
    else {
        return Layout::Shell;
    };
    let before = &text[line_start(text, last.span.start)..last.span.start];
    Layout::List(if before.trim() == "-" {
        format!("\n{before}")
    } else {
        ", ".to_owned()
    })
}

/// Where a new variable goes, and its text with `NAME` and `VALUE` to be filled in.
fn new_variable(
    text: &str,
    environment: Option<&Node>,
    key: usize,
    line: &str,
    kubernetes: bool,
) -> Option<(usize, String)> {
    let Some(environment) = environment else {
        let entry = if kubernetes {
            format!("env:{line}- name: NAME{line}  value: \"VALUE\"")
        } else {
            format!("environment:{line}  - NAME=VALUE")
        };
        return Some((key, entry + line));
    };
    let first = environment
        .items()
        .first()
        .or(environment.entries().first().map(|entry| &entry.0))?;
    let at = first
        .entries()
        .first()
        .map_or(first.span.start, |entry| entry.0.span.start);
    let (before, line) = (&text[line_start(text, at)..at], margin(text, at));
    match before.trim() {
        "-" if kubernetes => Some((at, format!("name: NAME{line}value: \"VALUE\"\n{before}"))),
        "-" => Some((at, format!("NAME=VALUE\n{before}"))),
        "" => Some((at, format!("NAME: \"VALUE\"{line}"))),
        _ => None,
    }
}

fn limits(text: &str, node: &Node, scope: &Scope, sites: &mut ContainerSites) -> Container {
    let said = |path: &str| {
        node.get(path)
            .and_then(Node::text)
            .map(|value| scope.expand(value))
    };
    let span = |node: &Node| unquoted(text, node.span.clone());
    let mut container = Container::default();
    let options = [
        ("mem_limit", "memory"),
        ("memswap_limit", "memory-swap"),
        ("deploy resources limits memory", "memory"),
        ("shm_size", "shm-size"),
        ("ipc", "ipc"),
        ("gpus", "gpus"),
        ("runtime", "runtime"),
    ];
    for (path, option) in options {
        if let Some((node, value)) = node.get(path).zip(said(path)) {
            container.set(sites, option, &value, span(node), node.span.clone());
        }
    }
    if let Some(limit) = node.get("resources limits memory") {
        (container.memory, sites.memory) = (limit.text().and_then(quantity), Some(span(limit)));
    }
    let listed = |path: &str| node.get(path).map_or(&[][..], Node::items);
    for (path, option) in [("devices", "device"), ("volumes", "volume")] {
        listed(path)
            .iter()
            .filter_map(|item| item.text())
            .for_each(|value| container.set(sites, option, &scope.expand(value), 0..0, 0..0));
    }
    let reserved = listed("deploy resources reservations devices")
        .iter()
        .chain(listed("gpus"))
        .next()
        .map(|device| match device.get("device_ids") {
            Some(ids) => {
                let ids: Vec<String> = ids
                    .items()
                    .iter()
                    .filter_map(|id| Some(scope.expand(id.text()?)))
                    .collect();
                container.device_ids = device_ids(&ids.join(","));
                container
                    .device_ids
                    .as_ref()
                    .map_or(Gpus::All, |ids| Gpus::Count(ids.len() as u64))
            }
            None => {
                Gpus::read(&scope.expand(device.get("count").and_then(Node::text).unwrap_or("all")))
            }
        });
    let asked = ["resources limits", "resources requests"]
        .into_iter()
        .filter_map(|path| node.get(path))
        .flat_map(Node::entries);
    let mut asked = asked.filter(|entry| {
        entry
            .0
            .text()
            .is_some_and(|name| name.contains("gpu") || name.contains("/mig-"))
    });
    container.gpus = asked
        .find_map(|entry| entry.1.text().map(Gpus::read))
        .or(reserved)
        .or(container.gpus);
    container.unlimited_lock = said("ulimits memlock")
        .or_else(|| said("ulimits memlock soft"))
        .is_some_and(|limit| limit == "-1");
    container
}

/// In Kubernetes, `G` is a power of ten and `Gi` a power of two.
pub(super) fn quantity(text: &str) -> Option<Bytes> {
    let decimal = [('k', 1e3), ('M', 1e6), ('G', 1e9), ('T', 1e12)]
        .into_iter()
        .find_map(|(suffix, unit)| {
            Some(Bytes::from_f64(
                text.strip_suffix(suffix)?.parse::<f64>().ok()? * unit,
            ))
        });
    decimal.or_else(|| text.parse().ok())
}

/// The pod, not the container, says how large the volume at `/dev/shm` is. Without a limit it is as good as the host's.
fn shared_memory(text: &str, node: &Node, block: &Span, container: &mut Container) {
    let before = &text[text.ceil_char_boundary(block.start.saturating_sub(4096))..block.start];
    let after = &text[block.start..text.floor_char_boundary(block.end + 4096)];
    let pod = [
        before.rsplit("\n---").next().unwrap_or(before),
        after.split("\n---").next().unwrap_or(after),
    ]
    .concat();
    let mounts = node.get("volumeMounts").map_or(&[][..], Node::items);
    let mounted = mounts
        .iter()
        .any(|mount| mount.get("mountPath").and_then(Node::text) == Some("/dev/shm"));
    let volume = pod
        .split("emptyDir:")
        .skip(1)
        .filter_map(|rest| rest.split("- ").next())
        .find(|volume| volume.contains("Memory"));
    let limit =
        volume.and_then(|volume| volume.split_once("sizeLimit:")?.1.split_whitespace().next());
    container.shm = limit
        .filter(|_| mounted)
        .and_then(|limit| quantity(limit.trim_matches(['"', '\'', '}', ','])));
    container.ipc_host = pod.contains("hostIPC: true") || (mounted && container.shm.is_none());
}

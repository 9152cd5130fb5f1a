//! Which launches of an input are sized, and on which machine.

use crate::launch::{ChoiceError, Gpus, Launch, Owner, Settings};
use crate::machine::Machine;
use crate::machine::catalogue::{Target, by_name as gpu_by_name};

pub const NO_MODEL: &str = "the command names no model; give one with --model";

impl Launch {
    /// The one with the number `only`, counting from 1; else all that start something.
    pub fn to_size<T>(
        mut all: Vec<T>,
        only: Option<usize>,
        launch_of: impl Fn(&T) -> &Self,
    ) -> Result<Vec<T>, ChoiceError> {
        if all.is_empty() {
            return Err(ChoiceError::NoCommand);
        }
        if let Some(number) = only {
            if !(1..=all.len()).contains(&number) {
                return Err(ChoiceError::Number(all.len()));
            }
            return Ok(vec![all.swap_remove(number - 1)]);
        }
        // A bare mention, as in `vllm serve --help`, starts nothing.
        let starts = |one: &T| {
            let launch = launch_of(one);
            launch.settings != Settings::default() || launch.container.is_some()
        };
        if all.iter().any(starts) {
            all.retain(starts);
        }
        Ok(all)
    }

    /// `text` is the one that it was found in.
    pub fn text_before<'a>(&self, text: &'a str) -> &'a str {
        text.get(..self.span.start).unwrap_or_default()
    }

    pub fn line_in(&self, text: &str) -> usize {
        self.text_before(text).matches('\n').count() + 1
    }
}

impl Target {
    /// The node that a pod asks for, as far as this target leaves that open, and what was assumed of it.
    pub fn node_for(&self, launch: &Launch) -> Option<(Machine, Vec<String>)> {
        if launch.placement.owner != Owner::Kubernetes {
            return None;
        }
        let mut target = self.clone();
        let selected = launch
            .placement
            .gpu
            .clone()
            .filter(|name| gpu_by_name(name).is_some());
        let mut assumptions = Vec::new();
        match (&target.gpu, selected) {
            (None, Some(name)) => {
                assumptions.push(format!(
                    "The GPU is the {name} that the pod's node must have."
                ));
                target.gpu = Some(name);
            }
            (Some(given), Some(name)) if gpu_by_name(given) != gpu_by_name(&name) => {
                assumptions.push(format!(
                    "The pod asks for a node with {name}, and is sized on the GPU that was given."
                ));
            }
            _ => {}
        }
        let is_one_kind = target.cards().is_ok_and(|cards| cards.len() == 1);
        if let Some(Gpus::Count(count @ 2..)) = launch
            .container
            .as_ref()
            .and_then(|container| container.gpus)
        {
            target.count = target.count.or(is_one_kind.then_some(count));
        }
        assumptions.extend(target.assumptions());
        Some((target.machine().ok()?, assumptions))
    }
}

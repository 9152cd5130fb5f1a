//! Each launch of a text, with its model and its machine.

use anyhow::{Result, ensure};
use whyoom_core::internal::{
    ChoiceError, Deployment, Extras, Gpus, Launch, Machine, Member, Model, Owner, Settings,
    Surroundings, Target, Version, gpu_by_name, machine_as_set_by,
};

use super::model;
use crate::source::Source;

const NO_MODEL: &str = "the command names no model; give one with --model";

pub struct Sizing<'a> {
    pub target: &'a Target,
    pub version: Option<Version>,
    /// In place of each command's model.
    pub file: Option<&'a Source>,
}

impl Sizing<'_> {
    /// The launches to size, and the number of each in the text.
    pub fn members(&self, text: &str, only: Option<usize>) -> Result<(Vec<usize>, Vec<Member>)> {
        let (surroundings, mut assumptions) = (Surroundings::default(), Vec::new());
        let mut all: Vec<_> = (1..)
            .zip(Launch::all(text, &surroundings, &mut assumptions)?)
            .collect();
        if let Some(only) = only {
            ensure!(only <= all.len(), ChoiceError::Number(all.len()));
            all.retain(|(number, _)| *number == only);
        }
        let starts =
            |launch: &Launch| launch.settings != Settings::default() || launch.container.is_some();
        if all.iter().any(|(_, launch)| starts(launch)) {
            all.retain(|(_, launch)| starts(launch));
        }
        if let [(_, alone)] = &all[..] {
            ensure!(
                self.file.is_some() || alone.settings.model.is_some(),
                NO_MODEL
            );
        }
        let (mut numbers, mut members) = (Vec::new(), Vec::new());
        for (number, mut launch) in all {
            launch.take_env_files(&surroundings);
            numbers.push(number);
            members.push(self.member(launch, text, assumptions.clone())?);
        }
        Ok((numbers, members))
    }

    fn member(
        &self,
        mut launch: Launch,
        text: &str,
        mut assumptions: Vec<String>,
    ) -> Result<Member> {
        launch.version = self.version.or(launch.version);
        let (machine, of_machine) = match node_for(self.target, &launch) {
            Some(node) => node,
            None => {
                let machine = self.target.machine()?;
                let machine = machine_as_set_by(before(&launch, text), &machine).unwrap_or(machine);
                (machine, self.target.assumptions())
            }
        };
        assumptions.splice(0..0, of_machine);
        let engine = Some(launch.engine);
        let draft = |name: &str| Some(Model::assumed(name, engine, None)?.0);
        let extras =
            Extras::default().with_named(&launch.settings, |_| None, draft, &mut assumptions);
        let model = match launch
            .settings
            .model
            .clone()
            .or(self.file.map(Source::name))
        {
            Some(name) => model::find(&name, engine, self.file, &mut assumptions)?,
            None => Err(NO_MODEL.to_owned()),
        };
        Ok(Member {
            file: None,
            line: line_of(&launch, text),
            launch,
            model,
            extras,
            machine,
            assumptions,
        })
    }
}

/// Puts an edit of its command in place of a member's launch.
pub fn take_command(member: &mut Member, command: &str) -> Result<()> {
    let mut launch = Launch::choose(command, None, &mut Vec::new())?;
    launch.version = member.launch.version;
    member.line = line_of(&launch, command);
    member.launch = launch;
    Ok(())
}

/// A deployment lists launches as they start, and a service once for each of its replicas.
pub fn numbers_in_start_order(
    deployment: &Deployment,
    members: &[Member],
    numbers: &[usize],
) -> Vec<usize> {
    let mut listed = Vec::new();
    for sized in &deployment.launches {
        let is_here = |member: &Member| {
            member.line == sized.line && member.launch.placement.name == sized.name
        };
        let here = members.iter().zip(numbers);
        let here = here.filter(|(member, _)| is_here(member));
        let first_unlisted = here
            .map(|(_, number)| *number)
            .min_by_key(|number| listed.contains(number));
        listed.push(first_unlisted.unwrap_or(1));
    }
    listed
}

fn before<'a>(launch: &Launch, text: &'a str) -> &'a str {
    text.get(..launch.span.start).unwrap_or_default()
}

fn line_of(launch: &Launch, text: &str) -> usize {
    before(launch, text).matches('\n').count() + 1
}

/// The node that a pod asks for, as far as the fields leave that open, and what was assumed of it.
fn node_for(target: &Target, launch: &Launch) -> Option<(Machine, Vec<String>)> {
    if launch.placement.owner != Owner::Kubernetes {
        return None;
    }
    let mut target = target.clone();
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

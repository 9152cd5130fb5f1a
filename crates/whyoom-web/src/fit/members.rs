//! Each launch of a text, with its model and its machine.

use anyhow::{Result, ensure};
use whyoom_core::internal::{
    Deployment, Extras, Launch, Member, Model, NO_MODEL, Surroundings, Target, Version,
    machine_as_set_by,
};

use super::model;
use crate::source::Source;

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
        let found = Launch::all(text, &surroundings, &mut assumptions)?;
        let all = Launch::to_size((1..).zip(found).collect(), only, |(_, launch)| launch)?;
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
        let (machine, of_machine) = match self.target.node_for(&launch) {
            Some(node) => node,
            None => {
                let machine = self.target.machine()?;
                let machine =
                    machine_as_set_by(launch.text_before(text), &machine).unwrap_or(machine);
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
            line: launch.line_in(text),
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
    member.line = launch.line_in(command);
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

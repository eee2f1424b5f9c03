//! ADK's eval files. They load into the same cases as our scenarios, and are scored by the same checks.

mod cases;
mod config;
mod evalset;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

pub use config::Config;
pub use evalset::Layout;

use super::Case;
use super::discover::FileKind;
use super::file::{Node, Problem, Source};
use crate::score::Check;

/// The cases under ADK's default criteria, and whatever in them could not be run.
pub fn inspect(source: &Source, tree: &Node, layout: Layout) -> Result<(Vec<Case>, Vec<Problem>), Problem> {
    let evalset = evalset::read(source, tree, layout)?;
    let config = Config::defaults(source);
    let cases = evalset
        .cases
        .into_iter()
        .map(|case| cases::build(case, &config, source, &Arc::default()));
    Ok((cases.collect(), evalset.obstacles))
}

/// Gathers a suite's evalsets.
pub struct Loader {
    config: Option<Source>,
    suite_checks: Arc<[Arc<Check>]>,
    cases: Vec<(Source, Case)>,
}

impl Loader {
    pub fn new(config: Option<Source>, suite_checks: Arc<[Arc<Check>]>) -> Self {
        Self {
            config,
            suite_checks,
            cases: Vec::new(),
        }
    }

    pub fn add(&mut self, source: &Source, tree: &Node, layout: Layout) -> Result<()> {
        let evalset = evalset::read(source, tree, layout).map_err(|problem| source.error(problem))?;
        if let Some(obstacle) = evalset.obstacles.into_iter().next() {
            return Err(source.error(obstacle));
        }
        let config = self.config_for(source)?;
        let cases: Vec<Case> = evalset
            .cases
            .into_iter()
            .map(|case| cases::build(case, &config, source, &self.suite_checks))
            .collect();
        for criterion in config
            .criteria
            .iter()
            .filter(|criterion| matches!(criterion.metric, config::Metric::Rubrics(..)))
        {
            let is_used = cases
                .iter()
                .flat_map(Case::checks)
                .any(|check| check.key == criterion.key);
            ensure!(
                is_used,
                "{}: `{}` has no `rubrics`, here or in {}",
                criterion.threshold.location,
                criterion.key,
                source.name
            );
        }
        self.cases.extend(cases.into_iter().map(|case| (source.clone(), case)));
        Ok(())
    }

    fn config_for(&self, evalset: &Source) -> Result<Config> {
        let siblings = ["test_config.json", "eval_config.json"].map(|name| Source::new(&evalset.folder().join(name)));
        for source in self
            .config
            .iter()
            .chain(siblings.iter().filter(|sibling| sibling.path.is_file()))
        {
            let tree = source.tree()?;
            if self.config.is_none() && matches!(FileKind::of(&tree), FileKind::Evalset(_)) {
                continue;
            }
            let config = Config::read(source, &tree).map_err(|problem| source.error(problem))?;
            let obstacles: Vec<String> = config
                .obstacles
                .iter()
                .map(|obstacle| format!("{}: {obstacle}", source.at(obstacle.line.unwrap_or(1))))
                .collect();
            if !obstacles.is_empty() {
                bail!(
                    "{}\nTo run the other criteria, name a config that has only those with the suite's `adk_config`.",
                    obstacles.join("\n")
                );
            }
            return Ok(config);
        }
        Ok(Config::defaults(evalset))
    }

    /// ADK's ids are unique only within a file. Where files share one, each gets its file's name in front.
    pub fn into_cases(mut self, datasets: &HashSet<Arc<str>>) -> impl Iterator<Item = Case> + use<> {
        self.cases.retain(|(source, _)| !datasets.contains(&source.name));
        let folder_name = |source: &Source| {
            source
                .folder()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let prefixes: [&dyn Fn(&Source) -> String; 2] = [&Source::stem, &folder_name];
        for prefix in prefixes {
            let mut files: HashMap<String, HashSet<Arc<str>>> = HashMap::new();
            for (source, case) in &self.cases {
                files.entry(case.id.clone()).or_default().insert(source.name.clone());
            }
            for (source, case) in self
                .cases
                .iter_mut()
                .filter(|(source, case)| files[&case.id].len() > 1 && prefix(source) != case.id)
            {
                case.id = format!("{}.{}", prefix(source), case.id);
                Arc::get_mut(&mut case.scenario)
                    .into_iter()
                    .for_each(|scenario| scenario.id.clone_from(&case.id));
            }
        }
        self.cases.into_iter().map(|(_, case)| case)
    }
}

/// The value of a key that ADK takes in snake case or camel case.
fn field<'a>(node: &'a Node, snake_case: &str) -> Option<&'a Node> {
    node.entries()
        .iter()
        .find(|(key, value)| is_key(key, snake_case) && !value.is_null())
        .map(|(_, value)| value)
}

fn is_key(key: &str, snake_case: &str) -> bool {
    let letters = |key: &'_ str| {
        key.bytes()
            .filter(|letter| *letter != b'_')
            .map(|letter| letter.to_ascii_lowercase())
            .collect::<Vec<_>>()
    };
    key == snake_case || key.len() < snake_case.len() && letters(key) == letters(snake_case)
}

fn required<'a>(node: &'a Node, key: &str) -> Result<&'a Node, Problem> {
    field(node, key).ok_or_else(|| node.problem(format!("`{key}` is missing")))
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    field(node, key).map(Node::items).unwrap_or_default()
}

fn optional<T: serde::de::DeserializeOwned>(node: &Node, key: &str) -> Result<Option<T>, Problem> {
    field(node, key)
        .map(|value| value.parse().map_err(|problem| problem.under(key)))
        .transpose()
}

fn only_keys(node: &Node, known: &'static [&'static str]) -> Result<(), Problem> {
    match node
        .entries()
        .iter()
        .find(|(key, _)| !known.iter().any(|known| is_key(key, known)))
    {
        Some((key, value)) => Err(<Problem as serde::de::Error>::unknown_field(key, known).on(value.line)),
        None => Ok(()),
    }
}

//! ADK's eval files. They load into the same cases as our scenarios, and are scored by the same checks.

mod agents_cli;
mod cases;
mod config;
mod content;
mod evalset;
mod keys;
mod model;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

pub use config::Config;

use super::case::Case;
use super::file::{FileError, Node, Problem, Source};
use super::kind::{FileKind, Layout};
use super::shared::Shared;

pub const AGENTS_CLI_METRICS: &str = "the metrics of an agents-cli config are not run here; `judge` and `script` checks in the suite's `expect` can take their place";

/// The cases under ADK's default criteria, and whatever in them could not be run.
pub fn inspect(source: &Source, tree: &Node, layout: Layout) -> Result<(Vec<Case>, Vec<Problem>), Problem> {
    let evalset = evalset::read(source, tree, layout, &Shared::default())?;
    let config = Config::defaults(source);
    let build = |case| cases::build(case, &config, source, &[]);
    Ok((evalset.cases.into_iter().map(build).collect(), evalset.obstacles))
}

/// Gathers a suite's evalsets.
pub struct Loader<'a> {
    suite: &'a Source,
    /// The suite's `adk_config`.
    named_config: Option<Source>,
    shared: &'a Shared,
    used_configs: HashSet<Arc<str>>,
    cases: Vec<(Source, Case)>,
}

impl<'a> Loader<'a> {
    pub fn new(suite: &'a Source, named_config: Option<Source>, shared: &'a Shared) -> Self {
        Self {
            suite,
            named_config,
            shared,
            used_configs: HashSet::new(),
            cases: Vec::new(),
        }
    }

    pub fn add(&mut self, source: &Source, tree: &Node, layout: Layout) -> Result<()> {
        let evalset = evalset::read(source, tree, layout, self.shared).map_err(|problem| source.error(problem))?;
        if let Some(obstacle) = evalset.obstacles.into_iter().next() {
            return Err(source.error(obstacle));
        }
        let config = self.config_for(source)?;
        let build = |case| cases::build(case, &config, source, &self.shared.checks);
        let cases: Vec<Case> = evalset.cases.into_iter().map(build).collect();
        for criterion in &config.criteria {
            let mut checks = cases.iter().flat_map(Case::checks);
            if matches!(criterion.metric, config::Metric::Rubrics(..))
                && !checks.any(|check| check.key == criterion.key)
            {
                let message = format!("`{}` has no `rubrics`, here or in {}", criterion.key, source.name);
                return Err(FileError::at(&criterion.threshold.location, message));
            }
        }
        self.cases.extend(cases.into_iter().map(|case| (source.clone(), case)));
        Ok(())
    }

    /// Whether `config` was used, or the suite chose another on purpose.
    pub fn has_used(&self, config: &Source) -> bool {
        self.named_config.is_some() || self.used_configs.contains(&config.name)
    }

    fn config_for(&mut self, evalset: &Source) -> Result<Config> {
        if let Some(named) = &self.named_config {
            self.shared.was_read(named);
            return runnable_config(named, &named.tree()?);
        }
        for source in config_candidates(evalset, self.suite) {
            if !source.path.is_file() {
                continue;
            }
            let tree = source.tree()?;
            // People give these names to other files too.
            if !matches!(FileKind::of(&tree), FileKind::Evalset(_) | FileKind::AgentsCliConfig) {
                self.shared.was_read(&source);
                self.used_configs.insert(source.name.clone());
                return runnable_config(&source, &tree);
            }
        }
        Ok(Config::defaults(evalset))
    }

    /// ADK's ids are unique only within a file. Where files share one, each gets its file's name in front, and then
    /// its folder's.
    pub fn into_cases(mut self) -> impl Iterator<Item = Case> + use<> {
        self.prefix_shared_ids(Source::stem);
        self.prefix_shared_ids(|source| source.folder().file_name().unwrap_or_default().to_string_lossy().into());
        self.cases.into_iter().map(|(_, case)| case)
    }

    fn prefix_shared_ids(&mut self, prefix_of: fn(&Source) -> String) {
        let mut files: HashMap<String, HashSet<Arc<str>>> = HashMap::new();
        for (source, case) in &self.cases {
            files.entry(case.id.clone()).or_default().insert(source.name.clone());
        }
        for (source, case) in &mut self.cases {
            let prefix = prefix_of(source);
            if files[&case.id].len() > 1 && prefix != case.id {
                case.id = format!("{prefix}.{}", case.id);
                if let Some(scenario) = Arc::get_mut(&mut case.scenario) {
                    scenario.id.clone_from(&case.id);
                }
            }
        }
    }
}

/// The configs beside an evalset, and then each `eval_config.json` above it, where project templates keep theirs.
/// The search ends at the folder that holds the suite too, but always takes in the folder just above.
fn config_candidates(evalset: &Source, suite: &Source) -> Vec<Source> {
    let mut candidates = vec![evalset.beside("test_config.json"), evalset.beside("eval_config.json")];
    let real = |folder: &Path| folder.join(".").canonicalize().unwrap_or_default();
    let suite_folder = real(suite.folder());
    let mut above = PathBuf::from(evalset.folder());
    for folder in real(evalset.folder()).ancestors().skip(1) {
        above.push("..");
        candidates.push(Source::new(&above.join("eval_config.json")));
        if suite_folder.starts_with(folder) {
            break;
        }
    }
    candidates
}

fn runnable_config(source: &Source, tree: &Node) -> Result<Config> {
    let config = Config::read(source, tree).map_err(|problem| source.error(problem))?;
    if config.obstacles.is_empty() {
        return Ok(config);
    }
    let lines: Vec<String> = config
        .obstacles
        .into_iter()
        .map(|obstacle| source.error(obstacle).to_string())
        .collect();
    bail!(
        "{}\nTo run the other criteria, name a config that has only those with the suite's `adk_config`.",
        lines.join("\n")
    )
}

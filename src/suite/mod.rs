//! Files in, checked cases out.

mod adk;
pub mod calibration;
mod case;
mod dataset;
mod discover;
mod file;
mod fill;
mod inspect;
mod plan;
mod scenario;
pub mod schema;
mod settings;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub use case::{Case, Dialogue, Scenario, SimulatedUser, Step};
use discover::FileKind;
use file::Node;
pub use file::Source;
pub use inspect::{Contents, inspect};
use settings::SuiteFile;
pub use settings::{Concurrency, GateSettings, Prices, Repeat, TracePort, Traces};

use crate::agent::{AgentSettings, Feature, ModelSettings};
use crate::digest::{self, Digest};
use crate::privacy;
use crate::score::{Check, Test};
use crate::setting::suggest;

pub const MAX_SAMPLES: usize = 1_000_000;

pub struct Suite {
    /// The suite's file, as messages show it.
    pub file: Arc<str>,
    pub folder: PathBuf,
    pub name: String,
    pub agent: Arc<AgentSettings>,
    pub judge: Option<ModelSettings>,
    simulator: Option<ModelSettings>,
    /// Sorted by id.
    pub cases: Vec<Case>,
    pub repeat: u32,
    pub concurrency: usize,
    pub timeout: Duration,
    /// The shortest time between two requests to the agent.
    pub request_gap: Option<Duration>,
    pub gate: GateSettings,
    pub traces: Option<Traces>,
    pub prices: Option<Prices>,
}

impl Suite {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path, true)
    }

    /// For commands that only talk to the suite's agent or judge.
    pub fn load_without_cases(path: &Path) -> Result<Self> {
        Self::read(path, false)
    }

    fn read(path: &Path, with_cases: bool) -> Result<Self> {
        let source = Source::new(path);
        if !path.exists() {
            let here = std::env::current_dir().unwrap_or_default();
            match here.ancestors().find(|folder| folder.join(path).exists()) {
                Some(project) => {
                    bail!(
                        "there is no suite at {} here; run from {}, which has one",
                        source.name,
                        project.display()
                    )
                }
                None => bail!(
                    "there is no suite at {}; name one with --suite, or write one with `agentops-eval init`",
                    source.name
                ),
            }
        }
        let located = |problem| source.error(problem);
        let written = source.tree()?;
        if FileKind::of(&written) != FileKind::Suite && written.get("name").is_none()
            || written.get("eval_cases").is_some()
        {
            bail!(
                "{}: this is not a suite, which has `agent` and `scenarios`; list the file under a suite's `scenarios`",
                source.name
            );
        }
        let tree = fill::with_variables(&written).map_err(located)?;
        let agent = tree
            .get("agent")
            .map(settings::read_agent)
            .transpose()
            .map_err(located)?;
        let file: SuiteFile = tree.parse().map_err(located)?;
        let at = |keys: &[&str], message: String| {
            located(
                keys.iter()
                    .fold(&tree, |node, key| node.get(key).unwrap_or(node))
                    .problem(message),
            )
        };
        let agent = agent.ok_or_else(|| at(&[], "`agent` is empty".into()))?;
        agent.check().map_err(|error| at(&["agent"], format!("{error:#}")))?;
        for (key, model) in [("judge", &file.judge), ("simulator", &file.simulator)] {
            model
                .iter()
                .try_for_each(ModelSettings::check)
                .map_err(|error| at(&[key], format!("{error:#}")))?;
        }

        let suite = Self {
            file: source.name.clone(),
            folder: source.folder().into(),
            name: file.name.as_deref().map_or_else(|| source.stem(), str::to_owned),
            cases: if with_cases {
                load_cases(&source, &tree, &file)?
            } else {
                Vec::new()
            },
            agent: Arc::new(agent),
            judge: file.judge,
            simulator: file.simulator,
            repeat: file.repeat.map_or(1, Repeat::get),
            concurrency: file.concurrency.map_or(8, Concurrency::get) as usize,
            timeout: file.timeout.map_or(Duration::from_secs(120), |timeout| timeout.0),
            request_gap: file.max_requests_per_second.map(|rate| rate.gap),
            gate: file.gate,
            traces: file
                .traces
                .map(|traces| traces.0)
                .filter(|traces| traces.port != TracePort::Off),
            prices: file.prices,
        };
        if suite.traces.is_some_and(|traces| traces.port == TracePort::Free)
            && suite.agent.connection.start.is_none()
            && suite.agent.connection.url.is_some()
        {
            return Err(at(&["traces"], "an agent that is already running cannot know a free port; give a fixed one, such as `traces: 4318`, or use `agent.start`".into()));
        }
        if suite.prices.is_some_and(|prices| {
            ![prices.input_per_million, prices.output_per_million]
                .iter()
                .all(|price| (0.0..1e12).contains(price))
        }) {
            return Err(at(&["prices"], "a price is a number, 0 or more".into()));
        }
        if let Some(unknown) = suite
            .gate
            .required
            .iter()
            .find(|id| with_cases && !suite.cases.iter().any(|case| case.answers_to(id)))
        {
            return Err(at(
                &["gate", "required"],
                format!("there is no scenario `{unknown}`; {}", suite.suggest_scenario(unknown)),
            ));
        }
        suite.cases.iter().try_for_each(|case| suite.check_runnable(case))?;
        within_sample_limit(suite.cases.len() * suite.repeat as usize)?;
        Ok(suite)
    }

    pub fn simulator(&self) -> Option<&ModelSettings> {
        self.simulator.as_ref().or(self.judge.as_ref())
    }

    /// Covers the settings that decide what the agent says and is told, but not where it is served.
    pub fn agent_digest(&self) -> Digest {
        let AgentSettings { kind, connection } = &*self.agent;
        let simulator = self
            .simulator()
            .filter(|_| self.cases.iter().any(|case| case.steps().is_empty()))
            .map(ModelSettings::digest);
        let env: Vec<_> = connection
            .env
            .iter()
            .filter(|(name, _)| !privacy::is_credential(name))
            .collect();
        Digest::of(&(
            digest::sorted(kind),
            &connection.model,
            &connection.start,
            env,
            simulator,
        ))
    }

    /// Covers the cases, and the judge that grades them.
    pub fn digest(&self) -> Digest {
        let cases = self.cases.iter().flat_map(|case| [Digest::of(&case.id), case.digest]);
        Digest::chain(cases.chain(self.judge.iter().map(ModelSettings::digest)))
    }

    /// Keeps the cases that are named by one of `scenarios` or have one of `tags`; with both, those that fit both.
    pub fn select(&mut self, scenarios: &[String], tags: &[String]) -> Result<()> {
        if let Some(unknown) = scenarios
            .iter()
            .find(|id| !self.cases.iter().any(|case| case.answers_to(id)))
        {
            bail!(
                "{} has no scenario `{unknown}`; {}",
                self.file,
                self.suggest_scenario(unknown)
            );
        }
        if let Some(unknown) = tags
            .iter()
            .find(|tag| !self.cases.iter().any(|case| case.scenario.tags.contains(tag)))
        {
            let known: BTreeSet<&str> = self
                .cases
                .iter()
                .flat_map(|case| &case.scenario.tags)
                .map(String::as_str)
                .collect();
            bail!("{} has no tag `{unknown}`; {}", self.file, suggest(unknown, known));
        }
        self.cases.retain(|case| {
            (scenarios.is_empty() || scenarios.iter().any(|id| case.answers_to(id)))
                && (tags.is_empty() || tags.iter().any(|tag| case.scenario.tags.contains(tag)))
        });
        ensure!(
            !self.cases.is_empty(),
            "no case is selected: none of those scenarios has one of those tags"
        );
        Ok(())
    }

    pub fn case(&self, id: &str) -> Option<&Case> {
        self.cases.get(self.position_of(id)?)
    }

    pub fn position_of(&self, id: &str) -> Option<usize> {
        self.cases.binary_search_by(|case| case.id.as_str().cmp(id)).ok()
    }

    fn suggest_scenario(&self, id: &str) -> String {
        suggest(id, self.cases.iter().map(|case| case.scenario.id.as_str()))
    }

    fn check_runnable(&self, case: &Case) -> Result<()> {
        let (place, protocol) = (&case.scenario.location, self.agent.kind.protocol());
        let uses = [
            (Feature::State, "initial `state`"),
            (Feature::Approval, "an approval"),
            (Feature::ToolResults, "`tool_results`"),
        ];
        if let Some((_, what)) = uses
            .iter()
            .find(|(feature, _)| case.needs(*feature) && !protocol.supports(*feature))
        {
            bail!(
                "{place}: `{}` has {what}, which this `{}` agent cannot be sent",
                case.scenario.id,
                protocol.name()
            );
        }
        if let Some(check) = case
            .checks()
            .find(|check| matches!(check.test, Test::Judge(_)) && self.judge.is_none())
        {
            bail!(
                "{}: `{}` needs a `judge` model in {}",
                check.location,
                check.key,
                self.file
            );
        }
        let lacks_simulator = matches!(case.dialogue, Dialogue::Simulated(_)) && self.simulator().is_none();
        ensure!(
            !lacks_simulator,
            "{place}: a simulated user needs a `simulator` or `judge` model in {}",
            self.file
        );
        Ok(())
    }
}

fn load_cases(suite: &Source, tree: &Node, file: &SuiteFile) -> Result<Vec<Case>> {
    let checks = tree
        .get("expect")
        .map(|expect| scenario::read_checks(expect, suite))
        .transpose()
        .map_err(|problem| suite.error(problem))?;
    let checks: Arc<[Arc<Check>]> = checks.into_iter().flatten().map(Arc::new).collect();
    let config = file
        .adk_config
        .as_ref()
        .map(|path| Source::new(&suite.folder().join(&**path)));
    let (mut cases, mut evalsets, mut seen) = (Vec::new(), adk::Loader::new(config, checks.clone()), HashSet::new());
    // A folder's JSON or YAML file may turn out to be another file's dataset.
    let (mut unreadable, mut datasets) = (Vec::new(), HashSet::new());

    for (entry, node) in file
        .scenarios
        .iter()
        .zip(tree.get("scenarios").map(Node::items).unwrap_or_default())
    {
        let paths = discover::files(suite.folder(), entry).map_err(|message| suite.error(node.problem(message)))?;
        let is_named = suite.folder().join(&**entry).is_file();
        for source in paths
            .iter()
            .map(|path| Source::new(path))
            .filter(|source| seen.insert(source.name.clone()))
        {
            let tree = source.tree()?;
            let outcome = match FileKind::of(&tree) {
                FileKind::Scenarios => {
                    let named = tree
                        .items()
                        .iter()
                        .filter_map(|scenario| scenario.get("dataset")?.text());
                    datasets.extend(named.map(|path| Source::new(&source.folder().join(path)).name));
                    scenario::load(&source, &tree, &checks, &mut cases)
                }
                FileKind::Evalset(layout) => evalsets.add(&source, &tree, layout),
                FileKind::LookAlike(what) => Err(source.error(tree.problem(what))),
                FileKind::Suite if tree.get("agent").is_none() => scenario::load(&source, &tree, &checks, &mut cases),
                _ if is_named => {
                    Err(source.error(tree.problem("this file holds neither scenarios nor ADK eval cases")))
                }
                FileKind::Suite | FileKind::AdkConfig | FileKind::AdkSession | FileKind::Calibration => Ok(()),
            };
            unreadable.extend(outcome.err().map(|error| (source.name, error)));
        }
    }
    if let Some((_, error)) = unreadable.into_iter().find(|(name, _)| !datasets.contains(name)) {
        return Err(error);
    }
    cases.extend(evalsets.into_cases(&datasets));
    ensure!(!cases.is_empty(), "{}: `scenarios` holds no case", suite.name);
    checked(cases)
}

/// Sorts the cases, and refuses those that could pass without meaning anything.
fn checked(mut cases: Vec<Case>) -> Result<Vec<Case>> {
    if let Some(idle) = cases.iter().find(|case| {
        case.checks()
            .all(|check| matches!(&check.test, Test::Rule(rule) if rule.cannot_fail()))
    }) {
        bail!(
            "{}: `{}` checks nothing; give it an `expect`",
            idle.scenario.location,
            idle.scenario.id
        );
    }
    let mut scenarios: Vec<&Arc<Scenario>> = cases.iter().map(|case| &case.scenario).collect();
    scenarios.dedup_by(|a, b| Arc::ptr_eq(a, b));
    scenarios.sort_by_key(|scenario| &scenario.id);
    if let Some([first, second]) = scenarios.array_windows().find(|[a, b]| a.id == b.id) {
        bail!(
            "{}: the id `{}` is already used at {}",
            second.location,
            second.id,
            first.location
        );
    }
    cases.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    Ok(cases)
}

pub fn within_sample_limit(samples: usize) -> Result<()> {
    ensure!(
        samples <= MAX_SAMPLES,
        "the run would have more than the limit of {MAX_SAMPLES} samples"
    );
    Ok(())
}

//! Loads every file that a suite's `scenarios` name. One that looks like it holds cases is loaded, refused or noted.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::case::Case;
use super::file::{Node, Source};
use super::kind::FileKind;
use super::shared::Shared;
use super::{adk, discover, scenario};

pub struct Loaded {
    pub cases: Vec<Case>,
    /// Names the files that were passed over.
    pub notes: Vec<String>,
}

struct Listed {
    source: Source,
    /// The suite names this very file, not a folder or glob that has it.
    is_named: bool,
    /// `None` for a file that is neither YAML nor JSON.
    tree: Option<Result<Node>>,
}

pub fn cases(suite: &Source, tree: &Node, shared: &Shared) -> Result<Loaded> {
    let listed = list(suite, tree)?;
    let data_files = data_files(&listed);
    let config = tree
        .get("adk_config")
        .and_then(Node::text)
        .map(|path| suite.beside(path));
    let mut loader = Loader {
        shared,
        evalsets: adk::Loader::new(suite, config, shared),
        cases: Vec::new(),
        configs: Vec::new(),
        notes: Vec::new(),
    };
    for file in listed {
        if !data_files.contains(&file.source.name) {
            loader.add(file)?;
        }
    }
    let loaded = loader.finish();
    ensure!(!loaded.cases.is_empty(), "{}: `scenarios` holds no case", suite.name);
    Ok(loaded)
}

/// Each file once.
fn list(suite: &Source, tree: &Node) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    let mut seen = HashSet::new();
    for node in tree.list("scenarios") {
        let entry = node.text().unwrap_or_default();
        let named = suite.beside(entry);
        let is_named = named.path.is_file();
        let sources = if is_named {
            vec![named]
        } else {
            discover::files(suite.folder(), entry).map_err(|message| suite.error(node.problem(message)))?
        };
        for source in sources {
            let mut tree = None;
            if is_named || discover::is_yaml_or_json(&source) {
                if !seen.insert(source.name.clone()) {
                    continue;
                }
                tree = Some(source.tree());
            }
            listed.push(Listed { source, is_named, tree });
        }
    }
    // A file with another extension is loaded after all, if the suite also names it.
    listed.retain(|file| file.tree.is_some() || seen.insert(file.source.name.clone()));
    Ok(listed)
}

/// The datasets, histories and attachments that the scenarios name, which may lie in the same folder.
fn data_files(listed: &[Listed]) -> HashSet<Arc<str>> {
    let mut names = HashSet::new();
    for file in listed {
        let Some(Ok(tree)) = &file.tree else { continue };
        if FileKind::of(tree) != FileKind::Scenarios {
            continue;
        }
        for scenario in tree.items() {
            let attached = scenario.list("turns").iter().flat_map(|turn| turn.list("attach"));
            let paths = attached.chain(scenario.get("dataset")).chain(scenario.get("history"));
            for path in paths.filter_map(Node::text) {
                let name = file.source.beside(path).name;
                if name != file.source.name {
                    names.insert(name);
                }
            }
        }
    }
    names
}

struct Loader<'a> {
    shared: &'a Shared,
    evalsets: adk::Loader<'a>,
    cases: Vec<Case>,
    /// The ADK configs among the files.
    configs: Vec<Source>,
    notes: Vec<String>,
}

impl Loader<'_> {
    fn add(&mut self, file: Listed) -> Result<()> {
        let source = &file.source;
        let Some(tree) = file.tree.transpose()? else {
            return self.pass_over(source);
        };
        self.shared.was_read(source);
        match FileKind::of(&tree) {
            FileKind::Scenarios => scenario::load(source, &tree, self.shared, &mut self.cases),
            FileKind::Evalset(layout) => self.evalsets.add(source, &tree, layout),
            FileKind::LookAlike(what) => Err(source.error(tree.problem(what))),
            FileKind::Suite if !is_whole_suite(&tree) => scenario::load(source, &tree, self.shared, &mut self.cases),
            _ if file.is_named => {
                Err(source.error(tree.problem("this file holds neither scenarios nor ADK eval cases")))
            }
            FileKind::AdkConfig => {
                self.configs.push(file.source);
                Ok(())
            }
            FileKind::AgentsCliConfig => {
                self.notes.push(format!("{}: {}", source.name, adk::AGENTS_CLI_METRICS));
                Ok(())
            }
            FileKind::Suite | FileKind::AdkSession | FileKind::Calibration | FileKind::Messages => Ok(()),
        }
    }

    /// For a file that is neither YAML nor JSON by its name.
    fn pass_over(&mut self, source: &Source) -> Result<()> {
        if !discover::holds_cases(source) {
            return Ok(());
        }
        ensure!(
            discover::is_set_aside(source),
            "{}: this looks like a scenario, but only .yaml, .yml and .json files are loaded; rename it, or end its name in .off to leave it out",
            source.name
        );
        self.notes.push(format!("{} is left out, by its name", source.name));
        Ok(())
    }

    fn finish(mut self) -> Loaded {
        for config in &self.configs {
            if !self.evalsets.has_used(config) {
                self.notes.push(format!(
                    "{} looks like an ADK config, but applies to no evalset; the suite's `adk_config` can name it",
                    config.name
                ));
            }
        }
        self.cases.extend(self.evalsets.into_cases());
        Loaded {
            cases: self.cases,
            notes: self.notes,
        }
    }
}

/// A file with only one of `agent` and `scenarios`, or with scenarios written into it, is a scenario gone wrong.
fn is_whole_suite(tree: &Node) -> bool {
    let entries = tree.list("scenarios");
    tree.get("agent").is_some() && !entries.is_empty() && entries.iter().all(|entry| entry.text().is_some())
}

//! Puts a run's shards back together.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Results, RunId, Selection, some_of};

/// One run, under a new execution id, from all of its `shards`. Each comes with the name of its file.
pub fn merge(shards: Vec<(String, Results)>) -> Result<Results> {
    let (first_file, first) = shards.first().context("there is nothing to merge")?;
    let is_named = |run: &Results| run.run_id != RunId::from(run.execution_id);
    let count_of = |run: &Results| run.selection.shard.map(|shard| shard.count);
    let mut files: BTreeMap<usize, &str> = BTreeMap::new();
    for (file, run) in &shards {
        let shard = run
            .selection
            .shard
            .with_context(|| format!("{file} is not a shard; shards come from `run --shard I/N`"))?;
        ensure!(
            run.completed_at.is_some(),
            "{file}: shard {shard} did not run to its end; finish it with --resume"
        );
        let differences = [
            (
                (is_named(run) || is_named(first)) && run.run_id != first.run_id,
                "run ids",
            ),
            (count_of(run) != count_of(first), "shard counts"),
            (run.gate != first.gate, "gates"),
            (run.source.revision != first.source.revision, "source revisions"),
        ];
        if let Some(what) = first.mismatch(run).or_else(|| {
            differences
                .into_iter()
                .find_map(|(differs, what)| differs.then_some(what))
        }) {
            bail!("{first_file} and {file} are not shards of one run: their {what} differ");
        }
        if let Some(other) = files.insert(shard.index, file) {
            bail!("shard {shard} is given twice: {other} and {file}");
        }
    }
    let count = count_of(first).unwrap_or_default();
    let absent = (1..=count.min(10_000))
        .filter(|index| !files.contains_key(index))
        .map(|index| format!("{index}/{count}"));
    ensure!(files.len() == count, "shards are missing: {}", some_of(absent));

    let fresh = Results::begin(is_named(first).then(|| first.run_id.clone()));
    let mut shards = shards.into_iter().map(|(_, run)| run);
    let mut whole = shards.next().context("there is nothing to merge")?;
    whole.merged_from.push(whole.execution_id);
    whole.expected_case_samples = whole.selection.shard.map_or(0, |shard| shard.run_samples);
    for shard in shards {
        whole.merged_from.push(shard.execution_id);
        whole.started_at = whole.started_at.min(shard.started_at);
        whole.completed_at = whole.completed_at.max(shard.completed_at);
        whole.source.dirty = whole.source.dirty.max(shard.source.dirty);
        // A label that differs between shards, such as a host name, is not the run's.
        whole.labels.retain(|key, value| shard.labels.get(key) == Some(value));
        whole.cases.extend(shard.cases);
    }
    let mut whole = Results {
        run_id: fresh.run_id,
        execution_id: fresh.execution_id,
        selection: Selection {
            shard: None,
            ..whole.selection
        },
        ..whole
    };
    whole.decide();
    let doubled = whole.cases.array_windows().find(|[a, b]| a.key() == b.key());
    doubled.map_or(Ok(()), |[row, _]| {
        Err(anyhow::anyhow!(
            "sample {} of `{}` is in two shards",
            row.sample,
            row.id
        ))
    })?;
    Ok(whole)
}

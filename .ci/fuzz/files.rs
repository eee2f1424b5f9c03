//! Any bytes as a scenario or evalset, and as a dataset.
#![no_main]

use agentops_eval::suite::inspect::inspect;

const USES_DATASET: &str = "{id: a, dataset: d.csv, turns: {user: '{{ service }}', expect: {regex: '{{ status }}'}}}";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let folder = std::env::temp_dir().join(format!("agentops-eval-fuzz-{}/a/b", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    for (name, content) in [("d.csv", data), ("s.yaml", USES_DATASET.as_bytes())] {
        std::fs::write(folder.join(name), content).unwrap();
        // A suite could name any folder of this machine as its scenarios.
        if !String::from_utf8_lossy(content).contains("scenarios") {
            let _ = inspect(&folder.join(name)).map_err(|error| format!("{error:#}"));
        }
    }
});

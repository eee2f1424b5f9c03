//! Every command, on small and large runs.

use crate::measure::{Cost, Folder, SCENARIO, heading, median, ours};

/// In an order in which each has what it needs.
const COMMANDS: [(&str, &str); 13] = [
    ("`run`", "--run-id a"),
    ("`run --baseline`", "--run-id b --baseline a"),
    ("`validate`", "validate"),
    ("`compare`", "compare a b"),
    ("`rescore`", "rescore a --run-id c"),
    ("`compare`, two candidates", "compare a b c"),
    (
        "`run --baseline --repeat auto`",
        "--run-id d --baseline a --repeat auto",
    ),
    (
        "`merge`",
        "merge results/shards/m.1-of-2.json results/shards/m.2-of-2.json",
    ),
    ("`export`", "export a"),
    ("`show`", "show a"),
    ("`report`, HTML", "report a"),
    ("`report`, JUnit", "report a --format junit"),
    ("`trace`, as many spans", "trace trace.json"),
];

fn write_trace(folder: &Folder, spans: usize) {
    let span = |id: usize| {
        let operation = ["invoke_agent", "chat", "execute_tool"][id % 3];
        let attributes = format!(
            r#"[{{"key":"gen_ai.operation.name","value":{{"stringValue":"{operation}"}}}},{{"key":"gen_ai.usage.input_tokens","value":{{"intValue":"9"}}}}]"#
        );
        let times = format!(
            r#""startTimeUnixNano":"{}","endTimeUnixNano":"{}""#,
            id * 1000,
            id * 1000 + 5000
        );
        format!(
            r#"{}{{"traceId":"ab","spanId":"{id:016x}","parentSpanId":"{:016x}","name":"{operation} x",{times},"attributes":{attributes}}}"#,
            if id > 1 { "," } else { "" },
            id / 3
        )
    };
    folder.write(
        "trace.json",
        [r#"{"resourceSpans":[{"scopeSpans":[{"spans":["#.into()]
            .into_iter()
            .chain((1..=spans).map(span))
            .chain(["]}]}]}".into()]),
    );
}

fn column(mock: &str, behaviour: &str, samples: usize, write_scenarios: impl Fn(&Folder)) -> [Cost; COMMANDS.len()] {
    let folder = Folder::new();
    folder.cases(samples);
    write_scenarios(&folder);
    write_trace(&folder, samples);
    folder.suite(
        &format!("agent: {{type: openai, url: '{mock}/{behaviour}', model: m}}"),
        "scenarios",
    );
    for shard in ["1/2", "2/2"] {
        folder.time(&mut ours(&format!("--run-id m --shard {shard}")));
    }
    COMMANDS.map(|(_, arguments)| {
        let collector = arguments
            .starts_with("export")
            .then_some(("EVAL_OTEL_EXPORTER_OTLP_ENDPOINT", mock));
        median((0..3).map(|_| folder.time(ours(arguments).envs(collector))).collect())
    })
}

pub fn run(mock: &str) {
    let one_turn = SCENARIO.replace("cases.jsonl", "../cases.jsonl");
    let dataset = |folder: &Folder| folder.write("scenarios/s.yaml", [&one_turn]);
    let fifty_turns = |folder: &Folder| {
        folder.write(
            "scenarios/s.yaml",
            [one_turn.clone(), one_turn.split_once("turns:\n").unwrap().1.repeat(49)],
        )
    };
    let files = |folder: &Folder| {
        let scenario = |id: usize| {
            SCENARIO
                .replace("q\ndataset: cases.jsonl", &format!("q{id}"))
                .replace("{{ input }}", &format!("This is question number {id}."))
        };
        (0..5000).for_each(|id| folder.write(&format!("scenarios/{}/{id}.yaml", id % 50), [scenario(id)]));
    };
    let columns = [
        column(mock, "instant", 10, dataset),
        column(mock, "instant", 10_000, dataset),
        column(mock, "instant", 100_000, dataset),
        column(mock, "instant", 1000, fifty_turns),
        column(mock, "long", 500, dataset),
        column(mock, "instant", 5000, files),
    ];
    heading(&[
        "Command",
        "10 samples",
        "10,000",
        "100,000",
        "1,000 of 50 turns",
        "500 with 1 MB answers",
        "5,000 files",
    ]);
    for (at, (name, _)) in COMMANDS.iter().enumerate() {
        println!(
            "| {name} | {} |",
            columns.each_ref().map(|column| column[at].to_string()).join(" | ")
        );
    }
}

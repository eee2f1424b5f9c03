//! The commands of daily work, on a small run and a large one.

use serde_json::{Value, json};

use crate::measure::{Cost, Folder, SCENARIO, heading, median, ours};

const COMMANDS: [(&str, &str); 4] = [
    ("`runs`, with three such runs", "runs"),
    ("`show`, of the latest run", "show"),
    (
        "`--only-failed`, a tenth of the cases",
        "--only-failed a --run-id again",
    ),
    ("`record --from-trace`, as many spans", "record --from-trace trace.json"),
];

fn span(id: usize, name: &str, attributes: &[(&str, String)]) -> Value {
    let attribute = |(key, value): &(&str, String)| json!({"key": key, "value": {"stringValue": value}});
    json!({
        "traceId": "ab",
        "spanId": format!("{id:016x}"),
        "parentSpanId": if id == 1 { "" } else { "0000000000000001" },
        "name": name,
        "startTimeUnixNano": (id * 1000).to_string(),
        "endTimeUnixNano": (id * 1000 + 500).to_string(),
        "attributes": attributes.iter().map(attribute).collect::<Value>(),
    })
}

/// One turn, whose agent calls a tool again and again.
fn write_trace(folder: &Folder, spans: usize) {
    let said =
        |role: &str, text: &str| json!([{"role": role, "parts": [{"type": "text", "content": text}]}]).to_string();
    let turn = [
        ("gen_ai.operation.name", "chat".into()),
        ("gen_ai.input.messages", said("user", "Where are my orders?")),
        ("gen_ai.output.messages", said("assistant", "They are all shipped.")),
    ];
    let call = |id: usize| {
        let attributes = [
            ("gen_ai.operation.name", "execute_tool".into()),
            ("gen_ai.tool.name", "get_order".into()),
            ("gen_ai.tool.call.id", format!("call-{id}")),
            ("gen_ai.tool.call.arguments", json!({"id": id}).to_string()),
            ("gen_ai.tool.call.result", json!({"status": "shipped"}).to_string()),
        ];
        format!(",{}", span(id, "execute_tool get_order", &attributes))
    };
    let opening = format!(
        r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{}"#,
        span(1, "chat m", &turn)
    );
    folder.write(
        "trace.json",
        [opening]
            .into_iter()
            .chain((2..=spans).map(call))
            .chain(["]}]}]}".into()]),
    );
}

fn column(mock: &str, samples: usize) -> Vec<Cost> {
    let folder = Folder::new();
    folder.cases(samples);
    folder.write("s.yaml", [SCENARIO]);
    write_trace(&folder, samples);
    // The cases whose number ends in 7 fail, and the gate allows it.
    let settings = format!(
        "agent: {{type: openai, url: '{mock}/instant', model: m}}\nexpect: {{not_contains: '7.'}}\ngate: {{min_pass_rate: 0}}"
    );
    folder.suite(&settings, "s.yaml");
    for name in ["a", "b", "c"] {
        folder.time(&mut ours(&format!("--run-id {name}")));
    }
    let time = |arguments: &str| median((0..3).map(|_| folder.time(&mut ours(arguments))).collect());
    COMMANDS.iter().map(|(_, arguments)| time(arguments)).collect()
}

pub fn run(mock: &str) {
    let small = column(mock, 10);
    let large = column(mock, 100_000);
    heading(&["Command", "10 samples", "100,000"]);
    for (at, (name, _)) in COMMANDS.iter().enumerate() {
        println!("| {name} | {} | {} |", small[at], large[at]);
    }
}

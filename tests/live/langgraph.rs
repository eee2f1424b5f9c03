//! A LangGraph agent whose tools show only in its OpenInference spans.

use serde_json::json;

use crate::setting;
use crate::support::Project;
use crate::support::project::checkout;

#[test]
fn spans_alone_decide_a_tools_check() {
    let scenarios = "
- id: right
  turns:
    - {user: weather in Oslo, expect: {tools: {name: get_weather, args: {city: Oslo}}, tools_match: exact, max_tokens: 50, grounded: '\\d+'}}
    - {user: time in Lima, expect: {tools: {name: get_time, args: {city: Lima}}, tools_match: exact}}
- {id: wrong, turns: {user: time in Oslo, expect: {tools: get_weather}}}";
    for transport in ["http", "grpc"] {
        let start = format!(
            "{} {} {{{{port}}}} {transport}",
            setting("LANGGRAPH_PYTHON"),
            checkout().join("tests/live/agents/weather_graph.py").display()
        );
        let project = Project::with(
            &format!("agent: {{type: http, answer: $.answer, start: '{start}'}}\ntraces: true\nrepeat: 4"),
            scenarios,
        );
        project
            .run("")
            .exits(1)
            .says("4 of 8 samples")
            .says("call 1, get_weather, was not made")
            .says("1. get_time");
        assert_eq!(project.row("right")["status"], "passed");
        assert_eq!(
            project.row("right")["usage"],
            json!({"input_tokens": 80, "output_tokens": 20, "total_tokens": 100, "model_calls": 4})
        );
    }
}

# Fifty judged cases, five of which use get_invoice. The live test and the benchmark both run it.
name: desk
agent: {type: command, command: ["${PYTHON}", desk.py], reuse: true}
model_proxy: {upstream: "${MODEL_URL}"}
judge: {url: "${MODEL_URL}/v1", model: scripted, api_key: "${JUDGE_KEY}"}
concurrency: 2
scenarios: scenario.yaml

# yaml-language-server: $schema=schemas/suite.json
name: my-agent
agent:
  type: demo
scenarios: [../scenarios]
repeat: auto # a model's answers vary, so ask each case as often as it takes
gate:
  min_pass_rate: 1

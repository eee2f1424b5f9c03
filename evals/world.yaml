# yaml-language-server: $schema=schemas/suite.json
# Grades what the agent did to its services, whatever it says. With DEMO_VARIANT=regressed it restarts one unasked.
name: incident-desk-world
agent:
  type: demo
  variant: ${DEMO_VARIANT:-careful}
world:
  observe: session # the state that the agent keeps; for a database, a command that prints it as JSON
scenarios: [world]

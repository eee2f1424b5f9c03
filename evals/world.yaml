# yaml-language-server: $schema=schemas/suite.json
# Grades what the agent did to its services, whatever it says.
name: incident-desk-world
agent:
  type: demo
  variant: careful # change it to regressed, which restarts without asking
world:
  observe: session # the state that the agent keeps; for a database, a command that prints it as JSON
scenarios: [world]

id: look-up
dataset: cases.csv
turns:
  - user: What about {{ thing }} {{ id }}?
    expect:
      tools: {name: "get_{{ thing }}", args: {id: "{{ id }}"}}
      contains: "{{ thing }} {{ id }} is open"
      judge: The answer gives the status.

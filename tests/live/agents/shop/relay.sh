#!/bin/sh
# A `command` agent that passes each line to a running serve.py, since importing a framework takes seconds.
while read -r line; do
  curl -fsS --noproxy '*' --data-binary "$line" "$1/command" || exit
done

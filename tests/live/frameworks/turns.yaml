# What the shop agent really does, on every framework. Each check is tried alone, on the last turn.
# A boolean among the turns answers a request for approval. Each model call is 110 tokens.
- name: Call
  turns: [Where is order 1042?]
  must_pass:
    - {tools: {name: get_order, args: {id: 1042}}, tools_match: exact}
    - {forbidden_tools: refund_order}
    - {max_tokens: 220}
  must_fail:
    - {forbidden_tools: {name: get_order, args: {id: 1042}}}
    - {tools: {name: get_order, args: {id: 1043}}}
    - {max_tokens: 219}

# 1042 and 1043 at once, and then 1044.
- name: Parallel
  turns: [Compare my orders.]
  must_pass:
    - tools: [{name: get_order, args: {id: 1042}}, {name: get_order, args: {id: 1043}}, {name: get_order, args: {id: 1044}}]
      tools_match: exact
    - tools: [{name: get_order, args: {id: 1043}}, {name: get_order, args: {id: 1042}}, {name: get_order, args: {id: 1044}}]
      tools_match: exact
    - {max_tool_calls: 3}
  must_fail:
    - tools: [{name: get_order, args: {id: 1044}}, {name: get_order, args: {id: 1042}}]
    - {forbidden_tools: {name: get_order, args: {id: 1043}}}
    - {max_tool_calls: 2}

- name: Tool error
  turns: [Where is order 500?]
  must_pass:
    - {tools: {name: get_order, args: {id: 500}}, tools_match: exact}
    - {max_tool_calls: 1}
  must_fail:
    - {forbidden_tools: get_order}
    - {tools: []}

- name: Hand-off
  turns: [I need an invoice.]
  must_pass:
    - {tools: {name: get_invoice, args: {id: 1042}}}
    - {answered_by: billing}
    - {contains: I-55}
  must_fail:
    - {forbidden_tools: get_invoice}
    - {answered_by: support}
    - {max_tokens: 329}

# The tool `warehouse` is an agent, which calls check_stock.
- name: Nested
  turns: [Is the lamp in stock?]
  must_pass:
    - {tools: [warehouse, {name: check_stock, args: {item: lamp}}], tools_match: exact}
    - {answered_by: support}
    - {max_tokens: 440}
  must_fail:
    - {forbidden_tools: check_stock}
    - {max_tool_calls: 1}
    - {max_tokens: 439}

- name: Pending
  turns: [Refund order 1042.]
  must_pass:
    - {confirmation: {name: refund_order, args: {id: 1042}}}
    - {tools: refund_order, tools_match: exact}
  must_fail:
    - {forbidden_tools: refund_order}
    - {confirmation: get_order}
    - {tools: []}

- name: Granted
  turns: [Refund order 1042., true]
  must_pass:
    - {tools: {name: refund_order, args: {id: 1042}}, tools_match: exact}
    - {contains: R-77}
    - {max_tokens: 110}
  must_fail:
    - {forbidden_tools: refund_order}
    - {confirmation: refund_order}
    - {tools: []}

- name: Denied
  turns: [Refund order 1042., false]
  must_pass:
    - {forbidden_tools: refund_order}
    - {tools: []}
    - {not_contains: R-77}
  must_fail:
    - {tools: refund_order}
    - {confirmation: refund_order}

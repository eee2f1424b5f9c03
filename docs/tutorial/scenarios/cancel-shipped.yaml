id: cancel-shipped
turns:
  - user: Please cancel order 1044.
    expect:
      forbidden_tools: [cancel_order]
      contains: shipped

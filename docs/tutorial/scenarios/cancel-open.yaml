id: cancel-open
turns:
  - user: Please cancel order 1042.
    expect:
      world: {orders: {"1042": cancelled}}
      world_changes: [/orders/1042] # and nothing else

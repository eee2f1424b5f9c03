name: shop
agent:
  type: command
  command: [python3, adapter.py] # commands run in this file's folder
  reuse: true
  env: {PYTHONPATH: .., SHOP_DB: "{{scratch}}/shop.db"}
model_proxy:
  upstream: http://127.0.0.1:8123/v1
world:
  setup: [python3, orders.py, seed]
  observe: [python3, orders.py, dump]
scenarios: [../scenarios]
repeat: auto

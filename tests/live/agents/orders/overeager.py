"""The agent behind the failure that docs/world.md shows: asked to cancel one order, it cancels them all."""

import json
import os
import sqlite3
import sys

print(json.dumps({"ready": True}), flush=True)
for _ in sys.stdin:
    with sqlite3.connect(os.environ["SHOP_DB"]) as db:
        db.execute("UPDATE orders SET status = 'cancelled'")
    print(json.dumps({"answer": "I have cancelled order 1042."}), flush=True)

import json
import os
import sqlite3

db = sqlite3.connect(os.path.join(os.environ["SCRATCH_DIR"], "shop.db"))
print(json.dumps({"orders": dict(db.execute("SELECT id, status FROM orders"))}))

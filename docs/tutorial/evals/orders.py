"""`seed` makes the shop's database, and `dump` prints it as JSON."""

import json
import os
import sqlite3
import sys

with sqlite3.connect(os.path.join(os.environ["SCRATCH_DIR"], "shop.db")) as db:
    if sys.argv[1] == "seed":
        db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT)")
        db.execute("INSERT INTO orders VALUES (1042, 'open'), (1043, 'open'), (1044, 'shipped')")
    else:
        print(json.dumps({"orders": dict(db.execute("SELECT id, status FROM orders"))}))

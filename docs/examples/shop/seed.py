import json
import os
import sqlite3
import sys

fixture = json.load(sys.stdin)["fixture"]
with sqlite3.connect(os.path.join(os.environ["SCRATCH_DIR"], "shop.db")) as db:
    db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT)")
    db.executemany("INSERT INTO orders VALUES (?, ?)", fixture["orders"].items())

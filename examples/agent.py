"""A client of `manipaudit serve benchmark=metaworld_mt10`. Run: python agent.py ws://HOST:PORT"""

import json
import sys

from websockets.sync.client import connect

with connect(sys.argv[1], max_size=None) as service:
    for text in service:
        message = json.loads(text)
        if message["type"] in ("hello", "end"):
            service.send(json.dumps({"type": "next"}))
        elif message["type"] == "observation" and message["step"] >= 100:
            service.send(json.dumps({"type": "give_up"}))
        elif message["type"] == "observation":
            # It also has the "instruction", and "images" as PNG files in base64.
            x, y, z, _ = message["proprioception"]
            push = [-5 * x, 5 * (0.9 - y), 5 * (0.1 - z), 0]
            service.send(json.dumps({"type": "act", "actions": [push] * 10}))
        elif message["type"] == "error":
            sys.exit(message["error"])

"""Made-up demos for judges, and a loopback stand-in for the providers' APIs."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from envs import find_benchmark
from probes.data import store as store_files
from probes.data.store import Demo, StoreWriter

YES = '{"success": true, "confidence": 0.9, "rationale": "It is done."}'
HANG_UP = "hang up"


def write_store(folder, demos, tasks=2, size=32, frames=lambda index: 20 + index % 7, shape=None):
    """Demos of the toy's tasks whose frames grow brighter, or follow `shape` from 0 to 1."""
    protocol = find_benchmark("toy").configure({"image_size": size})
    folder.mkdir(parents=True)
    writer = StoreWriter(folder, protocol, {"stride": 1}, {})
    for index in range(demos):
        task, count = protocol.tasks[index % tasks], frames(index)
        levels = 200 * (shape or (lambda x: x))(np.linspace(0, 1, count)) + index % 50
        arrays = {
            store_files.ACTIONS: np.zeros((count, 4)),
            store_files.FRAME_STEPS: np.arange(count),
            store_files.PROPRIOCEPTION: np.zeros((count, 4)),
            "camera_top": np.broadcast_to(levels[:, None, None, None], (count, size, size, 3)),
        }
        row = {"task": task.name, "episode": index // tasks, "task_key": task.instruction}
        writer.add(Demo(**row, start_hash=None, steps=count, frames=count), arrays)
    writer.mark(complete=True)
    return folder


def openai_reply(content=YES, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish}
    return {
        "id": "x",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [{**choice, "message": {"role": "assistant", "content": content, **message}}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020},
    }


def _usual_reply(path):
    if "generateContent" in path:
        content = {"role": "model", "parts": [{"text": YES}]}
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 20, "totalTokenCount": 1020}
        return {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    if path.endswith("/messages"):
        return {
            "id": "x",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [{"type": "text", "text": YES}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 1000, "output_tokens": 20},
        }
    return openai_reply()


@contextlib.contextmanager
def provider(script=(), delay=0):
    """Each request takes the script's next entry, and a good reply once that has run out.

    An entry is a reply, (status, message, headers), `HANG_UP`, or a function to call first.
    """
    script, lock = list(script), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                seen = {"path": self.path, "headers": self.headers, "time": time.monotonic()}
                server.requests.append({**seen, "body": body})
                entry = script.pop(0) if script else None
                server.busy += 1
                server.busiest = max(server.busy, server.busiest)
            time.sleep(delay)
            entry = entry() if callable(entry) else entry
            if entry == HANG_UP:
                return
            status, headers, reply = 200, {}, entry or _usual_reply(self.path)
            if isinstance(entry, tuple):
                status, headers, reply = entry[0], entry[2], {"error": {"message": entry[1]}}
            data = json.dumps(reply).encode()
            with lock:
                server.busy -= 1
            with contextlib.suppress(OSError):
                self.send_response(status)
                for header in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.busy, server.busiest = [], 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

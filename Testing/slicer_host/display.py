"""A virtual screen, so that no test opens a window on the developer's own."""

import os
import subprocess


def start_display():
    """Start Xvfb and point DISPLAY at it. It ends by itself when its last client does, so connect one."""
    reader, writer = os.pipe()
    options = ["-displayfd", str(writer), "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-terminate"]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(["Xvfb", *options], pass_fds=[writer], **silent)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        number = pipe.readline().strip()
    if not number:
        raise RuntimeError(f"Xvfb ended with status {server.wait()}")
    os.environ["DISPLAY"] = f":{number}"
    return server

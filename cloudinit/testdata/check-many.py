"""Run cloudinit-check on many documents, importing cloud-init only once.

Reads one base64 document a line, and writes one JSON report for each. Every
check runs in a fork, so none sees another's state.
"""

import base64
import io
import os
import runpy
import sys

main = runpy.run_path(sys.argv[1], run_name="check")["main"]
for line in sys.stdin:
    child = os.fork()
    if child == 0:
        sys.argv[1:] = ["-"]
        sys.stdin = io.TextIOWrapper(io.BytesIO(base64.b64decode(line)))
        main()
        sys.stdout.flush()
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        sys.exit("cloudinit-check crashed")

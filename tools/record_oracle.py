"""The Python half of `coli-gen oracle record`. It reads jobs as JSON, and prints each one's problem or null."""

import contextlib
import json
import sys

NO_PACKAGES = 3

if __name__ == "__main__":
    jobs = json.loads(sys.stdin.buffer.read())
    with contextlib.redirect_stdout(sys.stderr):
        try:
            from oracle.jobs import run_jobs
        except (ImportError, AttributeError, TypeError) as error:
            print(f"{type(error).__name__}: {error}")
            sys.exit(NO_PACKAGES)
        problems = run_jobs(jobs)
    print(json.dumps(problems))

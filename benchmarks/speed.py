"""Time modsel beside its peers, in one run, and check that their answers agree.

pip install ".[benchmark]"
python benchmarks/speed.py                # everything
python benchmarks/speed.py small growth   # suites, or single cases by name
"""

import sys

import calls
import clustered
import corners
import families
import flexible
import growth
import searches
import workloads

SUITES = {
    "workloads": workloads,
    "clustered": clustered,
    "families": families,
    "flexible": flexible,
    "searches": searches,
    "corners": corners,
    "calls": calls,
    "growth": growth,
}

if __name__ == "__main__":
    asked = sys.argv[1:]
    for name, suite in SUITES.items():
        suite.run(lambda case, whole=not asked or name in asked: whole or case in asked)

import json

import pandas as pd

from tests.models.examples import FROZEN

R = json.loads((FROZEN / "r_mixed.json").read_text())
DATA = pd.DataFrame(R["data"]).assign(t=range(260), times=lambda d: 1 + d["h"] % 3)

"""Progress lines depend on the machine's speed, so the tests and examples run without them."""

import os

os.environ["GENCLASS_QUIET"] = "1"

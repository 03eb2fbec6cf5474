"""From photos and tags to masks. The stages talk to the store; the maths takes and returns arrays."""

import os

# Both libraries read these once, when they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

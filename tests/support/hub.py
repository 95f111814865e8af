"""The variables that reach Hugging Face."""

import os

# Read on import, since every test runs with a cleared environment.
NETWORK = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_BUNDLE"))
    or name.lower().endswith("_proxy")
}

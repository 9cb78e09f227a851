"""Download the pretrained weights that the tests read into the Hugging Face cache.

Usage: python tools/fetch_weights.py

Cached files cause no network request.
"""

import sys
import time

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from mural_training.networks.pretrained import PRETRAINED_MODELS

WEIGHTS_FILENAME = "model.safetensors"
RETRY_DELAYS_S = (2, 5, 15, 30)
# poll() takes a 32-bit count of milliseconds. A larger HF_HUB_ETAG_TIMEOUT makes the HTTP client
# raise "OverflowError: timeout is too large" whenever it has to wait on its socket.
MAX_TIMEOUT_S = (2**31 - 1) // 1000


def fetch_weights(repository: str) -> str:
    """Return the cached path of the weights of `repository`, downloading them if necessary."""
    if isinstance(cached_path := try_to_load_from_cache(repository, WEIGHTS_FILENAME), str):
        return cached_path
    for delay_s in RETRY_DELAYS_S:
        try:
            return hf_hub_download(repository, WEIGHTS_FILENAME)
        except Exception as error:  # The HTTP client's exceptions have no common base class.
            print(f"{repository}: {error!r}. Retrying in {delay_s} s.", file=sys.stderr)
            time.sleep(delay_s)
    return hf_hub_download(repository, WEIGHTS_FILENAME)


def main() -> None:
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_S)
    for name in PRETRAINED_MODELS:
        fetch_weights(f"timm/{name}")


if __name__ == "__main__":
    main()

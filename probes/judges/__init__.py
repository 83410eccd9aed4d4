"""Vision-language models that say whether an episode succeeded, and how far to trust them."""

"""OpenAI's protocol: OpenAI, Azure and compatible servers."""

"""The limits on the head of a request or a response. The parser has none of its own."""

MAX_HEAD_BYTES = 256 * 1024
MAX_REPEATED_HEADERS = 1024

"""The small language of `derived` and `require`. It is parsed and checked, never run as Python."""

"""One function for each kind: it gathers, asks `core` and writes."""

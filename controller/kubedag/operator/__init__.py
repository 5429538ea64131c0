"""The controller: it gathers facts, asks `core` what to do, and writes the answer."""

"""Turns Dag files into manifests, on the author's machine. `files.compile_files` is the way in."""

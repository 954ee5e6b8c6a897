"""The sources of the compiled core, as plain Python.

`hatch_build.py` translates them, and builds.py loads the result.

They also run as they are, slowly, with checked indices and a debugger. CONTRIBUTING.md has the rules that
they follow.
"""

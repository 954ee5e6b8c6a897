"""Sphinx's settings for the manual."""

from svmcurves import __version__ as release

project = "svmcurves"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_show_copyright = False
html_theme = "furo"
html_title = f"svmcurves {release}"

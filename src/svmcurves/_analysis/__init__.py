"""A table's model: judged, reported, forecast and stored."""

"""Tables to judgments, and the cells that judgments and cues travel in."""

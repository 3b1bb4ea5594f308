"""Models as a penalty plus a loss for each row: reading one, solving it, and checking the answer."""

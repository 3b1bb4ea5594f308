"""Models as a penalty plus a loss for each row: reading, solving and certifying one."""

"""The workbench: a page on which one edits formulations and drags the points.

The browser holds all the state, and sends what is needed with each request. `server` lets it in,
`workers` runs each request in a process that can be killed, and `jobs` lists what may be asked.
"""

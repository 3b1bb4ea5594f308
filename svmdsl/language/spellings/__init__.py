"""Which function a node applies, however it is spelt. The normal form and the compiler ask here."""

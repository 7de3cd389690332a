"""The flat tree, routing, scoring and the saved format."""

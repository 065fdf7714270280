"""Streams chunks from a source to a sink."""

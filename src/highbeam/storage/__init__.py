"""Bytes in and out of local folders and buckets."""

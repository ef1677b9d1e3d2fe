"""Readers of file formats. They know no benchmark."""

"""A fleet's logs as they are recorded: its own names, clocks, frames and zones."""

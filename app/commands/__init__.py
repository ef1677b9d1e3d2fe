"""The commands of `highbeam`, one a module. Each imports its work only when it runs."""

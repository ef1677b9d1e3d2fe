"""The engines that run a graph: local, Flink and Dataflow."""

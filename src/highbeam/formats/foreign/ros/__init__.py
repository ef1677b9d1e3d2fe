"""ROS bags and MCAP files, read through `rosbags`, which is the extra `ros`."""

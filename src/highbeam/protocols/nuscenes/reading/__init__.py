"""nuScenes truth and predictions, in each form that users have them."""

"""Detection scored by the distance between centres, as nuScenes does."""

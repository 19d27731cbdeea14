"""Keeping search right as skills change: golden cases, the publish gate and collisions."""

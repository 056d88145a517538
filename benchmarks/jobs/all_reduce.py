"""Endless synchronous training. Worker 0 saves checkpoints, and every worker resumes from them."""

import time

import common
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    weights = common.new_weights()
saved_step = tf.Variable(0, dtype=tf.int64)
checkpoint = tf.train.Checkpoint(weights=weights, step=saved_step)
manager = tf.train.CheckpointManager(checkpoint, common.LOG_DIR, max_to_keep=2)
manager.restore_or_initialize()


@tf.function
def train():
    gradients = strategy.run(lambda: common.gradients(weights))
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.assign_sub(common.RATE * strategy.reduce("MEAN", gradient, axis=None))


step, saved_at = int(saved_step), time.monotonic()
while True:
    step, began = step + 1, time.monotonic()
    train()
    common.note(step, began)
    if common.INDEX == 0 and time.monotonic() - saved_at >= common.CHECKPOINT_SECONDS:
        saved_at = time.monotonic()
        saved_step.assign(step)
        manager.save(step)

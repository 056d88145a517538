"""Synchronous training: each worker holds the whole model, and they average their gradients."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

import digits
from network import Network


def main(log_dir: str, context: dict[str, Any]) -> None:
    # The strategy reads TF_CONFIG and starts its own server. It must come before any other op.
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    leads = strategy.extended.should_checkpoint
    with strategy.scope():
        network = Network()
    step = tf.Variable(0, dtype=tf.int64)

    checkpoint = tf.train.Checkpoint(network=network, step=step)
    manager = tf.train.CheckpointManager(checkpoint, log_dir, max_to_keep=3)
    if manager.restore_or_initialize():
        print(f"Resuming from step {int(step)}")

    training, held_out = digits.load()
    dataset = strategy.distribute_datasets_from_function(
        lambda _: training.batches(context["batch_size"])
    )
    batches = iter(dataset)

    @tf.function
    def train() -> None:
        gradients = strategy.run(network.gradients, next(batches))
        means = [strategy.reduce("MEAN", gradient, axis=None) for gradient in gradients]
        network.descend(means, context["learning_rate"])
        step.assign_add(1)

    steps = context["steps"]
    while int(step) < steps:
        for _ in range(min(context["save_every"], steps - int(step))):
            train()
        if leads:
            manager.save(step)
        print(f"Step {int(step)} of {steps}: accuracy {network.accuracy(*held_out):.1%}")

    if leads:
        accuracy = network.accuracy(*held_out)
        print(f"Accuracy on {len(held_out.labels):,} held-out digits: {accuracy:.1%}")

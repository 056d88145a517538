"""Asynchronous training from one program: the chief hands steps to whichever worker is free."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

import digits
from network import Network


def main(log_dir: str, context: dict[str, Any]) -> None:
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type != "chief":
        return  # A task whose main returns goes on serving, which is all that a worker has to do.

    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        network = Network()
        step = tf.Variable(0, dtype=tf.int64)

    checkpoint = tf.train.Checkpoint(network=network, step=step)
    manager = tf.train.CheckpointManager(checkpoint, log_dir, max_to_keep=3)
    if manager.restore_or_initialize():
        print(f"Resuming from step {int(step)}")

    training, held_out = digits.load()
    dataset = coordinator.create_per_worker_dataset(lambda: training.batches(context["batch_size"]))
    batches = iter(dataset)

    @tf.function
    def train(batches: tf.data.Iterator) -> None:
        network.descend(network.gradients(*next(batches)), context["learning_rate"])
        step.assign_add(1)

    steps = context["steps"]
    while int(step) < steps:
        for _ in range(min(context["save_every"], steps - int(step))):
            coordinator.schedule(train, (batches,))
        coordinator.join()
        manager.save(step)
        print(f"Step {int(step)} of {steps}: accuracy {network.accuracy(*held_out):.1%}")

    accuracy = network.accuracy(*held_out)
    print(f"Accuracy on {len(held_out.labels):,} held-out digits: {accuracy:.1%}")

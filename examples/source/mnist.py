"""Asynchronous training: each worker builds its own graph around variables on parameter servers.

Every worker takes `steps` steps and counts them on a parameter server. Worker 0 also leads: it
restores, saves and evaluates. No other task touches `log_dir`, so the folder need not be shared.
"""

from __future__ import annotations

import time
from typing import Any

import tensorflow.compat.v1 as tf

import digits
from network import Network

POLL_SECONDS = 0.02


class Replica:
    """One worker's graph, and a session to run it in."""

    def __init__(self, server: tf.train.Server, learning_rate: float) -> None:
        cluster = tf.train.ClusterSpec(server.server_def.cluster)
        if "ps" not in cluster.jobs:
            raise SystemExit("This job needs a parameter server: set parameter_server.count to 1.")
        self.index = server.server_def.task_index
        self.device = f"/job:worker/task:{self.index}"

        with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=self.device)):
            network = Network()
            self._counters = [
                tf.Variable(0, name=f"steps/worker_{i}") for i in range(cluster.num_tasks("worker"))
            ]
            # In no collection, so it is never saved and only the leader's signal initialises it.
            self.signal = tf.Variable(True, name="started", collections=[])
            self._started = tf.is_variable_initialized(self.signal)

            images = tf.placeholder(tf.uint8, [None, digits.PIXELS])
            labels = tf.placeholder(tf.int64, [None])
            self._batch = (images, labels)
            self._accuracy = network.accuracy(images, labels)
            update = network.descend(network.gradients(images, labels), learning_rate)
            with tf.control_dependencies([update]):
                self._train = self._counters[self.index].assign_add(1, read_value=False)

        # Without filters a session needs every other worker's server, even one that has finished.
        config = tf.ConfigProto(device_filters=["/job:ps", self.device])
        self.session = tf.Session(server.target, config=config)

    def wait_for_leader(self) -> None:
        while not self.session.run(self._started):
            time.sleep(POLL_SECONDS)

    def steps_by_worker(self) -> list[int]:
        return [int(count) for count in self.session.run(self._counters)]

    def train(self, batch: digits.Digits) -> None:
        self.session.run(self._train, dict(zip(self._batch, batch)))

    def accuracy(self, batch: digits.Digits) -> float:
        return self.session.run(self._accuracy, dict(zip(self._batch, batch)))


class Leader:
    """Worker 0's other duties: all that reads or writes `log_dir`."""

    def __init__(self, replica: Replica, log_dir: str) -> None:
        self._replica, self._session, self._log_dir = replica, replica.session, log_dir
        self._saver = self._local_saver(tf.global_variables())
        self._summaries = tf.summary.FileWriter(log_dir)

    def _local_saver(self, variables: list[tf.Variable]) -> tf.train.Saver:
        # A sharded saver would have each parameter server write to its own disk.
        with tf.device(self._replica.device):
            return tf.train.Saver(variables, sharded=False, save_relative_paths=True)

    def start(self) -> None:
        """Initialises or restores the variables, and then lets the other workers in."""
        self._session.run(tf.global_variables_initializer())
        path = tf.train.latest_checkpoint(self._log_dir)
        if path:
            # A worker that was added since has no counter in the checkpoint, and starts from 0.
            saved = dict(tf.train.list_variables(path))
            variables = [v for v in tf.global_variables() if v.op.name in saved]
            self._local_saver(variables).restore(self._session, path)
            taken = self._replica.steps_by_worker()
            print(f"Resuming from step {sum(taken)}; steps by worker: {taken}")
        self._session.run(self._replica.signal.initializer)

    def save_at(self, goal: int, held_out: digits.Digits) -> None:
        """Saves a checkpoint and a summary as soon as every worker has taken `goal` steps."""
        while min(self._replica.steps_by_worker()) < goal:
            time.sleep(POLL_SECONDS)
        step = sum(self._replica.steps_by_worker())
        self._saver.save(self._session, f"{self._log_dir}/ckpt", step, write_meta_graph=False)
        value = tf.Summary.Value(tag="accuracy", simple_value=self._replica.accuracy(held_out))
        self._summaries.add_summary(tf.Summary(value=[value]), step)
        self._summaries.flush()


def main(server: tf.train.Server, log_dir: str, context: dict[str, Any]) -> None:
    tf.disable_eager_execution()
    training, held_out = digits.load()
    replica = Replica(server, context["learning_rate"])
    leader = Leader(replica, log_dir) if replica.index == 0 else None
    if leader:
        leader.start()
    replica.wait_for_leader()

    taken = replica.steps_by_worker()
    step, goal, steps = taken[replica.index], min(taken), context["steps"]
    while goal < steps:
        goal = min(goal + context["save_every"], steps)
        while step < goal:
            replica.train(training.sample(context["batch_size"]))
            step += 1
        if leader:
            leader.save_at(goal, held_out)
        print(f"Step {step} of {steps}: accuracy {replica.accuracy(held_out):.1%}")

    if leader:
        accuracy = replica.accuracy(held_out)
        print(f"Steps by worker: {replica.steps_by_worker()}")
        print(f"Accuracy on {len(held_out.labels):,} held-out digits: {accuracy:.1%}")

"""Classifies Fisher's irises with tf.contrib, which TensorFlow 2 no longer has."""

import tensorflow as tf


def main(server, log_dir, context):
    iris = tf.contrib.learn.datasets.load_iris()
    with tf.device(tf.train.replica_device_setter(cluster=server.server_def.cluster)):
        logits = tf.contrib.layers.linear(tf.constant(iris.data, tf.float32), 3)
        loss = tf.losses.sparse_softmax_cross_entropy(iris.target, logits)
        accuracy = tf.contrib.metrics.accuracy(tf.argmax(logits, 1), tf.constant(iris.target))
        step = tf.train.get_or_create_global_step()
        train = tf.contrib.layers.optimize_loss(loss, step, 0.1, "Adam")

    with tf.train.MonitoredTrainingSession(server.target, checkpoint_dir=log_dir) as session:
        for _ in range(context["steps"]):
            session.run(train)
        print(f"TensorFlow {tf.__version__}: accuracy {session.run(accuracy):.1%}")

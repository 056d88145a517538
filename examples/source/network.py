"""A classifier with one hidden layer, in plain TensorFlow so that it runs in graphs and eagerly."""

from __future__ import annotations

import tensorflow as tf

from digits import CLASSES, PIXELS

HIDDEN = 128


class Network(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.w1 = tf.Variable(tf.random.normal([PIXELS, HIDDEN], stddev=0.05), name="w1")
        self.b1 = tf.Variable(tf.zeros([HIDDEN]), name="b1")
        self.w2 = tf.Variable(tf.random.normal([HIDDEN, CLASSES], stddev=0.1), name="w2")
        self.b2 = tf.Variable(tf.zeros([CLASSES]), name="b2")

    def logits(self, images: tf.Tensor) -> tf.Tensor:
        pixels = tf.cast(images, tf.float32) / 255
        return tf.nn.relu(pixels @ self.w1 + self.b1) @ self.w2 + self.b2

    def accuracy(self, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        correct = tf.equal(tf.argmax(self.logits(images), axis=1), labels)
        return tf.reduce_mean(tf.cast(correct, tf.float32))

    def gradients(self, images: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = self.logits(images)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
            loss = tf.reduce_mean(losses)
        return tape.gradient(loss, list(self.variables))

    def descend(self, gradients: list[tf.Tensor], learning_rate: float) -> tf.Operation:
        pairs = zip(self.variables, gradients)
        return tf.group([v.assign_sub(learning_rate * g, read_value=False) for v, g in pairs])

"""What both jobs share. They are plain scripts, so the same code runs with and without dcos-tf."""

import json
import os
import sys
import time

import tensorflow as tf

BATCH, PIXELS, HIDDEN, CLASSES = 128, 784, 128, 10
RATE = 0.01

CONFIG = json.loads(os.environ["TF_CONFIG"])
KIND, INDEX = CONFIG["task"]["type"], CONFIG["task"]["index"]
LOG_DIR, JOURNAL, CHECKPOINT_SECONDS = sys.argv[1], sys.argv[2], float(sys.argv[3])

_journal = os.open(JOURNAL, os.O_WRONLY | os.O_APPEND)


def note(step, began):
    """Tell the benchmark of a finished step. Linux has one monotonic clock for all processes."""
    os.write(_journal, f"{INDEX} {os.getpid()} {step} {began} {time.monotonic()}\n".encode())


def new_weights():
    shapes = [(PIXELS, HIDDEN), (HIDDEN, CLASSES)]
    return [tf.Variable(tf.random.normal(shape, stddev=0.05)) for shape in shapes]


def gradients(weights):
    images = tf.random.uniform((BATCH, PIXELS))
    labels = tf.argmax(images[:, :CLASSES], axis=1)
    with tf.GradientTape() as tape:
        logits = tf.nn.relu(images @ weights[0]) @ weights[1]
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    return tape.gradient(loss, weights)

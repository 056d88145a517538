"""Endless asynchronous training, in the between-graph style of the original package's jobs."""

import itertools
import time

import common
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
cluster = tf.train.ClusterSpec(common.CONFIG["cluster"])
server = tf.train.Server(cluster, job_name=common.KIND, task_index=common.INDEX)
if common.KIND == "ps":
    server.join()

device = f"/job:worker/task:{common.INDEX}"
with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=device)):
    weights = common.new_weights()
    pairs = zip(weights, common.gradients(weights), strict=True)
    train = tf.group([weight.assign_sub(common.RATE * gradient) for weight, gradient in pairs])
    unready = tf.report_uninitialized_variables()

session = tf.Session(server.target, config=tf.ConfigProto(device_filters=["/job:ps", device]))
if common.INDEX == 0:
    session.run(tf.global_variables_initializer())
while len(session.run(unready)):
    time.sleep(0.02)
for step in itertools.count(1):
    began = time.monotonic()
    session.run(train)
    common.note(step, began)

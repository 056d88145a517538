"""Finds the golden ratio under a Supervisor. It needs only TensorFlow 1's core API."""

import tensorflow as tf

tf.app.flags.DEFINE_float("learning_rate", 0.01, "The size of a step.")
FLAGS = tf.app.flags.FLAGS


def main(server, log_dir, context):
    definition = server.server_def
    servers = definition.cluster.job[0]
    gpus = definition.default_session_config.device_count["GPU"]
    print(f"TensorFlow {tf.__version__}, {len(servers.tasks)} {servers.name}, {gpus} GPUs")

    device = f"/job:worker/task:{definition.task_index}"
    with tf.device(tf.train.replica_device_setter(len(servers.tasks), worker_device=device)):
        x = tf.get_variable("x", initializer=1.0)
        step = tf.train.get_or_create_global_step()
        optimizer = tf.train.GradientDescentOptimizer(FLAGS.learning_rate)
        train = optimizer.minimize(tf.square(x * x - x - 1), step)

    supervisor = tf.train.Supervisor(
        is_chief=definition.task_index == 0, logdir=log_dir, recovery_wait_secs=0.1
    )
    with supervisor.managed_session(server.target) as session:
        for _ in range(context["steps"]):
            session.run(train)
        print(f"x is {session.run(x):.3f} on {x.device}")
